package oauth

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/redact"
)

// Ways for a client to prove itself (RFC 7591, section 2).
const (
	noSecret    = "none"
	secretPost  = "client_secret_post"
	secretBasic = "client_secret_basic"
)

func (p provider) firstAuthMethod(preferred ...string) string {
	for _, method := range preferred {
		if slices.Contains(p.AuthMethods, method) {
			return method
		}
	}
	return ""
}

// formCall posts the fields that are not empty, as the login's client.
func (r requester) formCall(l login, address string, fields map[string]string) (call, error) {
	c, form := call{address: address, contentType: "application/x-www-form-urlencoded"}, url.Values{}
	for name, value := range fields {
		if value != "" {
			form.Set(name, value)
		}
	}
	client, key := l.Client.Client, (*SigningKey)(nil)
	if l.Client.Fixed && client.ID == r.config.fixedClientID(l.Provider) {
		client.Secret, client.AuthMethod, key = r.config.Client.Secret, r.config.Client.AuthMethod, r.config.SigningKey
	}
	if client.ID != "" {
		form.Set("client_id", client.ID)
	}
	switch method := cmp.Or(client.AuthMethod, l.Provider.firstAuthMethod(secretBasic, secretPost, noSecret)); {
	case key != nil:
		assertion, err := key.assert(client.ID, l.Provider.Issuer)
		if err != nil {
			return c, err
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	case client.Secret == "" || method == noSecret:
	case method == secretPost:
		form.Set("client_secret", client.Secret)
	default:
		form.Del("client_id") // some servers take it for a second credential
		c.prepare = func(request *http.Request) error {
			request.SetBasicAuth(url.QueryEscape(client.ID), url.QueryEscape(client.Secret))
			return nil
		}
	}
	c.body, c.secrets = form.Encode(), append(redact.InForm(form), client.Secret)
	return c, nil
}
