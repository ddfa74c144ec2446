package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// oauthFlags shape the sign-in. Those that mcp-remote has keep its names and meanings.
type oauthFlags struct {
	Scope                        []string `sep:"none" placeholder:"SCOPES" help:"Ask for these scopes, not those the server suggests. Repeatable."`
	Resource                     *string  `placeholder:"URI" holds:"public" help:"Ask for a token for this resource, not the one the server names."`
	DisableResourceParameter     bool     `help:"Send no resource parameter."`
	AuthorizeParam               []string `sep:"none" placeholder:"KEY=VALUE" holds:"pair" help:"Add this to the authorization request. Repeatable."`
	AuthorizationServer          string   `placeholder:"URL" holds:"public" help:"Sign in here, not where the server says."`
	SkipIssuerMetadataValidation bool     `help:"Accept metadata that names another issuer."`
	AssumePKCE                   bool     `name:"assume-pkce" help:"Use PKCE (S256) although the metadata does not list it."`
	UseIDToken                   bool     `name:"use-id-token" help:"Send the ID token in place of the access token."`

	Host           string   `placeholder:"localhost" help:"The host in the redirect URI. On Windows the default is 127.0.0.1."`
	BindHost       string   `placeholder:"127.0.0.1" help:"The address that the callback listens on."`
	CallbackPath   string   `placeholder:"/oauth/callback" help:"The path in the redirect URI."`
	AuthTimeout    duration `placeholder:"10m" help:"How long a person has to sign in."`
	AuthSuccessURL string   `name:"auth-success-url" placeholder:"URL" holds:"public" help:"Show this page after a sign-in."`

	ClientInfo        string `name:"static-oauth-client-info" placeholder:"JSON|@FILE" holds:"json" expands:"" help:"A pre-registered client: client_id and perhaps client_secret. $${VAR} is taken from the environment."`
	ClientMetadata    string `name:"static-oauth-client-metadata" placeholder:"JSON|@FILE" holds:"json" help:"Fields to lay over those of a dynamic registration."`
	ClientMetadataURL string `name:"client-metadata-url" placeholder:"URL" holds:"public" help:"Use this metadata document as the client ID, where the server takes one."`
	PrivateKeyFile    string `placeholder:"FILE" holds:"path" help:"Prove the client with this PEM key (private_key_jwt)."`
	PrivateKeyAlg     string `placeholder:"ALG" help:"The key's algorithm, if not the usual one for its type."`
	PrivateKeyID      string `name:"private-key-id" placeholder:"KID" help:"The key's ID, if the server needs one."`

	DeviceCode        bool   `help:"Sign in by confirming a code on any device."`
	ClientCredentials bool   `help:"Get a token for the client itself, with no person."`
	TokenEndpoint     string `placeholder:"URL" holds:"public" help:"With --client-credentials: use this endpoint and skip discovery."`
	JWTBearerFile     string `name:"jwt-bearer-file" placeholder:"FILE" holds:"path" help:"Trade the workload JWT in this file for a token."`
	IDPTokenEndpoint  string `name:"idp-token-endpoint" placeholder:"URL" holds:"public" help:"Get access through this enterprise identity provider."`
	IDPClientID       string `name:"idp-client-id" placeholder:"ID" help:"The client's ID at the identity provider."`
	IDPClientSecret   string `name:"idp-client-secret" placeholder:"SECRET" holds:"secret" expands:"" help:"Its secret, if it has one. $${VAR} is taken from the environment."`
	IDPIDTokenFile    string `name:"idp-id-token-file" placeholder:"FILE" holds:"path" help:"The user's ID token from the identity provider."`
}

// refuseAll is for a flag that turns OAuth off, beside which these flags can only be a mistake.
func (f *oauthFlags) refuseAll(flag string) error {
	given := flagsGiven(map[string]bool{
		"--device-code": f.DeviceCode, "--client-credentials": f.ClientCredentials, "--jwt-bearer-file": f.JWTBearerFile != "",
		"--idp-token-endpoint": f.IDPTokenEndpoint != "", "--authorization-server": f.AuthorizationServer != "",
		"--static-oauth-client-info": f.ClientInfo != "", "--static-oauth-client-metadata": f.ClientMetadata != "",
		"--client-metadata-url": f.ClientMetadataURL != "", "--private-key-file": f.PrivateKeyFile != "",
	})
	if given != "" {
		return fmt.Errorf("%s cannot go with %s", flag, given)
	}
	return nil
}

// config returns the part of the settings that these flags decide.
func (f *oauthFlags) config(lookupEnv func(string) (string, bool)) (oauth.Config, error) {
	config := oauth.Config{
		Scopes:               strings.Fields(strings.Join(f.Scope, " ")),
		OmitResource:         f.DisableResourceParameter,
		AuthorizeParams:      map[string]string{},
		AuthorizationServer:  strings.TrimSpace(f.AuthorizationServer),
		SkipIssuerValidation: f.SkipIssuerMetadataValidation,
		AssumePKCE:           f.AssumePKCE,
		UseIDToken:           f.UseIDToken,
		SignInTimeout:        time.Duration(f.AuthTimeout),
		Callback:             oauth.Callback{Host: f.Host, BindHost: f.BindHost, Path: f.CallbackPath, SuccessURL: f.AuthSuccessURL},
		ClientMetadataURL:    strings.TrimSpace(f.ClientMetadataURL),
	}
	if f.Resource != nil && !config.OmitResource {
		config.Resource = strings.TrimSpace(*f.Resource)
		config.OmitResource = config.Resource == ""
	}
	for _, param := range f.AuthorizeParam {
		name, value, found := strings.Cut(param, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return config, errors.New("--authorize-param must be KEY=VALUE, such as audience=https://api.example.com")
		}
		config.AuthorizeParams[name] = value
	}
	err := cmp.Or(f.readGrant(&config, lookupEnv), f.readClient(&config, lookupEnv), f.readClientMetadata(&config), f.readKey(&config))
	return config, err
}

func (f *oauthFlags) readGrant(config *oauth.Config, lookupEnv func(string) (string, bool)) error {
	secret, err := auth.Expand(f.IDPClientSecret, lookupEnv)
	if err != nil {
		return fmt.Errorf("--idp-client-secret: %w", err)
	}
	company := oauth.IdentityProvider{TokenEndpoint: f.IDPTokenEndpoint, ClientID: f.IDPClientID, ClientSecret: secret, IDTokenFile: f.IDPIDTokenFile}
	tokenEndpoint := strings.TrimSpace(f.TokenEndpoint)
	if tokenEndpoint != "" && !f.ClientCredentials {
		return errors.New("--token-endpoint needs --client-credentials")
	}
	for grant, chosen := range map[oauth.Grant]bool{
		oauth.DeviceCode{}: f.DeviceCode,
		oauth.ClientCredentials{TokenEndpoint: tokenEndpoint}: f.ClientCredentials,
		oauth.JWTBearer{File: f.JWTBearerFile}:                f.JWTBearerFile != "",
		company:                                               company != oauth.IdentityProvider{},
	} {
		if chosen && config.Grant != nil {
			return errors.New("choose one of --device-code, --client-credentials, --jwt-bearer-file and --idp-token-endpoint")
		} else if chosen {
			config.Grant = grant
		}
	}
	return nil
}

func (f *oauthFlags) readClient(config *oauth.Config, lookupEnv func(string) (string, bool)) error {
	if f.ClientInfo == "" {
		return nil
	}
	client := &config.Client
	err := decodeJSONFlag(f.ClientInfo, client)
	// Expanding after decoding lets a secret hold quotes and backslashes.
	for _, field := range []*string{&client.ID, &client.Secret} {
		if err == nil {
			*field, err = auth.Expand(*field, lookupEnv)
			*field = strings.TrimSpace(*field)
		}
	}
	if err == nil && client.ID == "" {
		err = errors.New(`there is no "client_id"`)
	}
	if err != nil {
		return fmt.Errorf("--static-oauth-client-info: %w", err)
	}
	return nil
}

func (f *oauthFlags) readClientMetadata(config *oauth.Config) error {
	if f.ClientMetadata == "" {
		return nil
	}
	if err := decodeJSONFlag(f.ClientMetadata, &config.ClientMetadata); err != nil {
		return fmt.Errorf("--static-oauth-client-metadata: %w", err)
	}
	scope, isText := config.ClientMetadata["scope"].(string)
	if !isText && config.ClientMetadata["scope"] != nil {
		return errors.New(`--static-oauth-client-metadata: "scope" must be one string, with spaces between the scopes`)
	}
	if len(config.Scopes) == 0 {
		config.Scopes = strings.Fields(scope)
	}
	method, _ := config.ClientMetadata["token_endpoint_auth_method"].(string)
	config.Client.AuthMethod = cmp.Or(config.Client.AuthMethod, method)
	return nil
}

func (f *oauthFlags) readKey(config *oauth.Config) error {
	if f.PrivateKeyFile == "" {
		if f.PrivateKeyAlg+f.PrivateKeyID != "" {
			return errors.New("--private-key-alg and --private-key-id need --private-key-file")
		}
		return nil
	}
	content, err := text.ReadFile(f.PrivateKeyFile)
	if err != nil {
		return fmt.Errorf("--private-key-file: %w", err)
	}
	if config.SigningKey, err = oauth.ParseSigningKey([]byte(content), f.PrivateKeyAlg, f.PrivateKeyID); err != nil {
		return fmt.Errorf("--private-key-file %s: %w", f.PrivateKeyFile, err)
	}
	return nil
}

// decodeJSONFlag reads a JSON object, or @ and the file that holds one. Its errors quote none of it.
func decodeJSONFlag(value string, into any) (err error) {
	what := "the value"
	if path, isFile := strings.CutPrefix(value, "@"); isFile {
		if value, err = text.ReadFile(path); err != nil {
			return err
		}
		what = path
	}
	if text.DecodeJSON(value, into) != nil {
		return fmt.Errorf("%s is not a JSON object with the expected fields; a file is given as @PATH, which also avoids a shell's quoting", what)
	}
	return nil
}
