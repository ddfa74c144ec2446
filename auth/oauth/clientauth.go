package oauth

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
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

// An authenticated form proves which client sends it, in its values or in a header.
type authenticated struct {
	values  url.Values
	prepare func(*http.Request) error
	secrets []string
}

// authenticate also leaves out the fields that are empty.
func (s *Source) authenticate(a account, fields map[string]string) (authenticated, error) {
	form := authenticated{values: url.Values{}, prepare: func(*http.Request) error { return nil }}
	for name, value := range fields {
		if value != "" {
			form.values.Set(name, value)
		}
	}
	client, key := a.Client.Client, (*SigningKey)(nil)
	if a.Client.Fixed && client.ID == s.config.fixedClientID(a.Provider) {
		client.Secret, client.AuthMethod, key = s.config.Client.Secret, s.config.Client.AuthMethod, s.config.SigningKey
	}
	if client.ID != "" {
		form.values.Set("client_id", client.ID)
	}
	switch method := cmp.Or(client.AuthMethod, a.Provider.firstAuthMethod(secretBasic, secretPost, noSecret)); {
	case key != nil:
		assertion, err := key.assert(client.ID, a.Provider.Issuer)
		if err != nil {
			return form, err
		}
		form.values.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.values.Set("client_assertion", assertion)
	case client.Secret == "" || method == noSecret:
	case method == secretPost:
		form.values.Set("client_secret", client.Secret)
	default:
		form.values.Del("client_id") // some servers take it for a second credential
		form.prepare = func(request *http.Request) error {
			request.SetBasicAuth(url.QueryEscape(client.ID), url.QueryEscape(client.Secret))
			return nil
		}
	}
	form.secrets = []string{client.Secret}
	for _, name := range []string{"code", "code_verifier", "device_code", "refresh_token", "token", "subject_token", "assertion", "client_assertion"} {
		form.secrets = append(form.secrets, form.values.Get(name))
	}
	return form, nil
}

// postForm calls an endpoint, other than the token endpoint, as the account's client.
func (s *Source) postForm(ctx context.Context, a account, address string, fields map[string]string, into any) error {
	form, err := s.authenticate(a, fields)
	if err != nil {
		return err
	}
	return s.fetch(ctx, call{
		address:     address,
		contentType: "application/x-www-form-urlencoded",
		body:        strings.NewReader(form.values.Encode()),
		prepare:     form.prepare,
		secrets:     form.secrets,
	}, into)
}
