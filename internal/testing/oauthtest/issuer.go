// Package oauthtest is a strict authorization server for tests, and the guard of an MCP server
// that trusts it. It requires PKCE, rotates refresh tokens, and revokes everything when a spent
// one comes back.
package oauthtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/oauth2"
)

// An Object is a JSON object.
type Object = map[string]any

// An Issuer serves its endpoints at the root of whatever host it is reached by.
type Issuer struct {
	mu    sync.Mutex
	state State
}

// State is what a test may read and change, through Issuer.With.
type State struct {
	// These are laid over the defaults. A nil value removes a field.
	Metadata, ResourceMetadata, TokenReply Object

	Challenge string // further parameters of a 401's challenge
	Need      string // a scope that the MCP server requires
	// Intercept may answer a request in the issuer's place. It runs with the state locked.
	Intercept func(http.ResponseWriter, *http.Request) bool

	Clients         map[string]Object // by ID; with no redirect_uris, any will do
	Access, Refresh map[string]string // token to scope
	Requests        []*http.Request   // with their forms parsed; not those to the MCP server

	SignIns, Refreshes, Reuses int

	codes map[string]url.Values
	spent map[string]bool
}

// New returns an issuer that knows one pre-registered client, "fixed".
func New() *Issuer {
	return &Issuer{state: State{
		Metadata: Object{}, ResourceMetadata: Object{}, TokenReply: Object{},
		Clients: map[string]Object{"fixed": {}}, Access: map[string]string{}, Refresh: map[string]string{},
		codes: map[string]url.Values{}, spent: map[string]bool{},
	}}
}

// With runs f with the state locked.
func (i *Issuer) With(f func(*State)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	f(&i.state)
}

// Expire ends every access token.
func (i *Issuer) Expire() { i.With(func(s *State) { clear(s.Access) }) }

// Seen returns the requests whose path starts with prefix.
func (i *Issuer) Seen(prefix string) (seen []*http.Request) {
	i.With(func(s *State) {
		seen = slices.DeleteFunc(slices.Clone(s.Requests), func(r *http.Request) bool { return !strings.HasPrefix(r.URL.Path, prefix) })
	})
	return seen
}

// Guard serves the issuer, and passes requests for /mcp that have a good token to server.
func (i *Issuer) Guard(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admitted := false
		i.With(func(s *State) {
			if r.URL.Path == "/mcp" {
				admitted = s.admit(w, r)
			} else {
				s.serve(w, r)
			}
		})
		if admitted {
			server.ServeHTTP(w, r)
		}
	})
}

// Reply writes a JSON answer.
func Reply(w http.ResponseWriter, status int, layers ...Object) {
	body := Object{}
	for _, layer := range layers {
		maps.Copy(body, layer)
	}
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func originOf(r *http.Request) string { return cmp.Or(r.URL.Scheme, "http") + "://" + r.Host }

func (s *State) admit(w http.ResponseWriter, r *http.Request) bool {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch scope, valid := s.Access[token]; {
	case !valid:
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token", `+s.Challenge)
		w.WriteHeader(http.StatusUnauthorized)
	case s.Need != "" && !slices.Contains(strings.Fields(scope), s.Need):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, s.Need))
		w.WriteHeader(http.StatusForbidden)
	default:
		return true
	}
	return false
}

func (s *State) serve(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	_ = r.ParseForm()
	s.Requests = append(s.Requests, r)
	if s.Intercept != nil && s.Intercept(w, r) {
		return
	}
	switch origin := originOf(r); r.URL.Path {
	case "/.well-known/oauth-protected-resource/mcp":
		Reply(w, http.StatusOK, Object{"resource": origin + "/mcp", "authorization_servers": []string{origin}}, s.ResourceMetadata)
	case "/.well-known/oauth-authorization-server":
		Reply(w, http.StatusOK, Metadata(origin), s.Metadata)
	case "/register":
		client := Object{"client_id": rand.Text()}
		_ = json.NewDecoder(r.Body).Decode(&client)
		s.Clients[fmt.Sprint(client["client_id"])] = client
		Reply(w, http.StatusCreated, client)
	case "/authorize":
		s.authorize(w, r)
	case "/device":
		code := rand.Text()
		s.codes[code] = r.Form
		Reply(w, http.StatusOK, Object{"device_code": code, "user_code": "WXYZ-1234", "verification_uri": origin + "/confirm", "expires_in": 1800})
	case "/confirm":
		s.SignIns++
		for _, asked := range s.codes {
			asked.Set("confirmed", "yes")
		}
	case "/token":
		s.token(w, r)
	case "/revoke":
		delete(s.Access, r.Form.Get("token"))
		delete(s.Refresh, r.Form.Get("token"))
	default:
		http.NotFound(w, r)
	}
}

// Metadata describes an Issuer at origin.
func Metadata(origin string) Object {
	return Object{
		"issuer": origin, "authorization_endpoint": origin + "/authorize", "token_endpoint": origin + "/token",
		"registration_endpoint": origin + "/register", "revocation_endpoint": origin + "/revoke",
		"device_authorization_endpoint": origin + "/device", "code_challenge_methods_supported": []string{"S256"},
	}
}

func (s *State) authorize(w http.ResponseWriter, r *http.Request) {
	client, known := s.Clients[r.Form.Get("client_id")]
	if uris, listed := client["redirect_uris"].([]any); !known || listed && !slices.Contains(uris, any(r.Form.Get("redirect_uri"))) {
		http.Error(w, "unknown client or redirect URI", http.StatusBadRequest)
		return
	}
	s.SignIns++
	code := rand.Text()
	s.codes[code] = r.Form
	SendBack(w, r, url.Values{"code": {code}})
}

// SendBack answers an authorization request with response and the request's state.
func SendBack(w http.ResponseWriter, r *http.Request, response url.Values) {
	answer := url.Values{"state": {r.Form.Get("state")}}
	maps.Copy(answer, response)
	w.Header().Set("Location", r.Form.Get("redirect_uri")+"?"+answer.Encode())
	w.WriteHeader(http.StatusFound)
}

func (s *State) token(w http.ResponseWriter, r *http.Request) {
	user, _, _ := r.BasicAuth()
	scope, problem := "", "invalid_client"
	if _, known := s.Clients[cmp.Or(user, r.Form.Get("client_id"))]; known {
		scope, problem = s.judge(r.Form)
	}
	if problem != "" {
		Reply(w, http.StatusBadRequest, Object{"error": problem})
		return
	}
	access, refresh := rand.Text(), rand.Text()
	s.Access[access], s.Refresh[refresh] = scope, scope
	Reply(w, http.StatusOK, Object{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}, s.TokenReply)
}

func (s *State) judge(form url.Values) (scope, problem string) {
	switch form.Get("grant_type") {
	case "authorization_code":
		asked := s.codes[form.Get("code")]
		delete(s.codes, form.Get("code"))
		if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) || asked.Get("redirect_uri") != form.Get("redirect_uri") {
			return "", "invalid_grant"
		}
		return asked.Get("scope"), ""
	case "urn:ietf:params:oauth:grant-type:device_code":
		if asked := s.codes[form.Get("device_code")]; asked.Has("confirmed") {
			return asked.Get("scope"), ""
		}
		return "", "authorization_pending"
	case "refresh_token":
		return s.rotate(form.Get("refresh_token"))
	}
	return form.Get("scope"), ""
}

func (s *State) rotate(old string) (scope, problem string) {
	if s.spent[old] {
		s.Reuses++
		clear(s.Access)
		clear(s.Refresh)
	}
	scope, live := s.Refresh[old]
	if !live {
		return "", "invalid_grant"
	}
	s.Refreshes++
	_, withheld := s.TokenReply["refresh_token"]
	s.spent[old] = !withheld
	return scope, ""
}
