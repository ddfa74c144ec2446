// `node provider.mjs PORT` runs oidc-provider on loopback with its development sign-in pages.
// Access tokens live two seconds and refresh tokens rotate. GET /counts tells what has happened.
import http from 'node:http';
import Provider from 'oidc-provider';

const port = Number(process.argv[2]);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: 'mcp-server', client_secret: 'secret', grant_types: [], response_types: [], redirect_uris: [] }],
  scopes: ['openid', 'offline_access', 'tools'],
  cookies: { keys: ['not a secret'] },
  rotateRefreshToken: true,
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    deviceFlow: { enabled: true },
    dPoP: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, resource) => ({ scope: 'tools', audience: resource, accessTokenTTL: 2 }),
    },
  },
});

const counts = {};
const count = (name) => { counts[name] = (counts[name] ?? 0) + 1; };
provider.on('registration_create.success', () => count('registration'));
provider.on('grant.success', (context) => count(context.oidc.params.grant_type));
provider.on('grant.revoked', () => count('revoked'));

const serve = provider.callback();
http.createServer((request, response) => {
  if (request.url === '/counts') response.end(JSON.stringify(counts));
  else serve(request, response);
}).listen(port, '127.0.0.1');
