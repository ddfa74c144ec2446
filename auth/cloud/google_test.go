package cloud

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/golang-jwt/jwt/v5"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
)

type object = oauthtest.Object

const (
	defaultFile = ".config/gcloud/application_default_credentials.json"
	audience    = "https://app.test"
)

func idTokenFor(subject string, audience any) string {
	token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": subject, "aud": audience, "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte("any"))
	return token
}

func claimsOf(token string) jwt.MapClaims {
	claims := jwt.MapClaims{}
	_, _, _ = jwt.NewParser().ParseUnverified(token, claims)
	return claims
}

// googleEndpoints are the token endpoint, the one for impersonation, and the metadata service.
func googleEndpoints(w http.ResponseWriter, r *http.Request) {
	give := func(subject string, audience any) {
		oauthtest.Reply(w, http.StatusOK, object{"access_token": subject, "id_token": idTokenFor(subject, audience), "expires_in": 3600, "token_type": "Bearer"})
	}
	switch refresh := r.FormValue("refresh_token"); {
	case refresh == "hush-down":
		w.WriteHeader(http.StatusBadGateway)
	case refresh == "hush-dead":
		oauthtest.Reply(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "bad " + refresh})
	case refresh != "":
		give(strings.TrimPrefix(refresh, "hush-"), r.FormValue("target_audience"))
	case r.FormValue("assertion") != "":
		give("robot", claimsOf(r.FormValue("assertion"))["target_audience"])
	case r.FormValue("subject_token") != "":
		give("federated", nil)
	case strings.HasSuffix(r.URL.Path, ":generateIdToken"):
		var asked object
		_ = json.NewDecoder(r.Body).Decode(&asked)
		oauthtest.Reply(w, http.StatusOK, object{"token": idTokenFor("for "+r.Header.Get("Authorization"), asked["audience"])})
	case strings.HasSuffix(r.URL.Path, "/default/identity"):
		fmt.Fprint(w, idTokenFor("machine", r.FormValue("audience")))
	default:
		http.NotFound(w, r)
	}
}

func (m *machine) user(name string) object {
	return object{
		"type": "authorized_user", "client_id": "c", "client_secret": "hush-client", "refresh_token": "hush-" + name,
		"quota_project_id": "of-" + name, "token_uri": m.url + "/token",
	}
}

func encode(file object) string {
	content, _ := json.Marshal(file)
	return string(content)
}

func TestNewGoogleLoginNeedsNoRestart(t *testing.T) {
	m := newMachine(t, googleEndpoints)
	source := Google{Transport: m.transport}.Source()
	fails(t, source, false, "gcloud auth application-default login")
	m.write(defaultFile, encode(m.user("dead")))
	fails(t, source, false, "invalid_grant", "gcloud auth application-default login")
	m.write(defaultFile, encode(m.user("down")))
	fails(t, source, true, "502")

	m.write(defaultFile, encode(m.user("ada")))
	first := sent(t, source)
	says(t, first, "Authorization:[Bearer ada]", "X-Goog-User-Project:[of-ada]")
	m.write(defaultFile, "\uFEFF"+encode(m.user("bob"))+"\r\n") // as Notepad saves it
	_, err := source.Refresh(t.Context(), auth.Rejection{Status: http.StatusUnauthorized, Sent: first})
	check(t, err)
	says(t, sent(t, source), "Authorization:[Bearer bob]", "X-Goog-User-Project:[of-bob]")
}

func TestGoogleVariables(t *testing.T) {
	m := newMachine(t, googleEndpoints)
	m.write("elsewhere/application_default_credentials.json", encode(m.user("ada")))
	t.Setenv("CLOUDSDK_CONFIG", m.home+"/elsewhere")
	t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "chosen")
	says(t, sent(t, Google{Transport: m.transport}.Source()), "Bearer ada", "[chosen]")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", m.write("key.json", "\ufeff"+encode(m.user("bob"))+"\r\n"))
	says(t, sent(t, Google{Transport: m.transport}.Source()), "Bearer bob")
	m.write("key.json", "hush")
	fails(t, Google{Transport: m.transport}.Source(), false, "not a JSON object")
}

func TestIDTokenFromEveryKindOfCredentials(t *testing.T) {
	m := newMachine(t, googleEndpoints)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	impersonation := m.url + "/v1/robot:generateAccessToken"
	expect := func(subject string) {
		t.Helper()
		header := sent(t, Google{Audience: audience, Transport: m.transport}.Source())
		claims := claimsOf(strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
		if claims["sub"] != subject || claims["aud"] != audience || len(header) != 1 {
			t.Errorf("%s: got %v in %v", subject, claims, header)
		}
	}
	expect("machine")
	for subject, file := range map[string]object{
		"ada": m.user("ada"),
		"robot": {
			"type": "service_account", "client_email": "robot@example.com", "token_uri": m.url + "/token",
			"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		},
		"for Bearer ada": {"type": "impersonated_service_account", "service_account_impersonation_url": impersonation, "source_credentials": m.user("ada")},
		"for Bearer federated": {
			"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": m.url + "/token",
			"service_account_impersonation_url": impersonation, "credential_source": object{"file": m.write("workload", "hush-workload")},
		},
	} {
		m.write(defaultFile, encode(file))
		expect(subject)
	}
	m.write(defaultFile, encode(m.user("dead")))
	fails(t, Google{Audience: audience, Transport: m.transport}.Source(), false, "invalid_grant", "gcloud auth")
}

func TestOnlySomeAnswersOfTheMetadataServiceAreOutages(t *testing.T) {
	for err, want := range map[error]bool{
		&metadata.Error{Code: http.StatusServiceUnavailable}: true,
		&metadata.Error{Code: http.StatusTooManyRequests}:    true,
		&url.Error{Op: "Get", Err: syscall.ECONNREFUSED}:     true,
		&metadata.Error{Code: http.StatusForbidden}:          false,
		metadata.NotDefinedError("token"):                    false,
	} {
		if isMetadataOutage(err) != want {
			t.Errorf("%v: got %t", err, !want)
		}
	}
}

func TestFailureOfTheMetadataServiceIsAnOutage(t *testing.T) {
	for _, audience := range []string{"", audience} {
		var away atomic.Bool
		m := newMachine(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case away.Load():
				w.Header().Set("Connection", "close")
				w.Header().Set("Content-Length", "9") // and no body, which the library does not retry
			case strings.HasSuffix(r.URL.Path, "/default/token"):
				oauthtest.Reply(w, http.StatusOK, object{"access_token": "machine", "expires_in": 3600})
			default:
				googleEndpoints(w, r)
			}
		})
		source := Google{Audience: audience, Transport: m.transport}.Source()
		away.Store(true)
		fails(t, source, true)
		away.Store(false)
		says(t, sent(t, source), "Bearer ")
	}
}
