package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	googleScope       = "https://www.googleapis.com/auth/cloud-platform"
	googleLoginAdvice = "run `gcloud auth application-default login`"
	quotaHeader       = "X-Goog-User-Project"
)

// Google says what to get with Application Default Credentials. The zero value gets access tokens.
type Google struct {
	Audience  string          // if set, an ID token is sent, as Cloud Run and IAP want
	Transport *http.Transport // for the requests that get tokens
}

// Source returns a source of those tokens.
func (g Google) Source() *Source {
	g.Transport = orDefault(g.Transport)
	advice := "it refuses the Google access token: check the account's permissions and quota project, and for Cloud Run or IAP add --google-audience"
	if g.Audience != "" {
		advice = "it refuses the Google ID token: check --google-audience, and that the account may invoke the service"
	}
	return newSource(g.load, advice+"; to change accounts, "+googleLoginAdvice)
}

// A googleFile is what this package needs of a credentials file, beyond what the library reads.
type googleFile struct {
	Type              google.CredentialsType `json:"type"`
	QuotaProject      string                 `json:"quota_project_id"`
	ClientID          string                 `json:"client_id"`
	ClientSecret      string                 `json:"client_secret"`
	RefreshToken      string                 `json:"refresh_token"`
	TokenURI          string                 `json:"token_uri"`
	ImpersonationURL  string                 `json:"service_account_impersonation_url"`
	Delegates         []string               `json:"delegates"`
	SourceCredentials json.RawMessage        `json:"source_credentials"`
	CredentialSource  struct{ File string }  `json:"credential_source"`
}

func (g Google) load(ctx context.Context) (lease, error) {
	transport := g.Transport.Clone()
	transport.Proxy, transport.DisableKeepAlives = exceptMetadata(transport.Proxy), true
	watch := &watchedTransport{ctx: ctx, next: transport}
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: watch})
	credentials, err := findGoogleCredentials(ctx)
	if err != nil {
		return lease{}, fmt.Errorf("no usable Google credentials were found (%s): %s, or set GOOGLE_APPLICATION_CREDENTIALS", excerpt(err), googleLoginAdvice)
	}
	var file googleFile
	_ = json.Unmarshal(credentials.JSON, &file) // the library has read it; a metadata service has none
	watch.secrets = misplaced(file.CredentialSource.File)

	var token *oauth2.Token
	var quotaProject string
	if g.Audience != "" {
		token, err = idToken(ctx, credentials.JSON, file, g.Audience)
	} else {
		token, err = credentials.TokenSource.Token()
		quotaProject = cmp.Or(os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"), file.QuotaProject)
	}
	switch {
	case err != nil && watch.outage, len(credentials.JSON) == 0 && isMetadataOutage(err):
		return lease{}, fmt.Errorf("%w: %s", auth.ErrUnavailable, excerpt(err, watch.secrets...))
	case err != nil:
		return lease{}, fmt.Errorf("the Google login is missing, has expired or cannot be used (%s): %s", excerpt(err, watch.secrets...), googleLoginAdvice)
	}
	bearer := "Bearer " + token.AccessToken
	return lease{
		authorize: func(request *http.Request) error {
			request.Header.Set("Authorization", bearer)
			if quotaProject != "" && request.Header[quotaHeader] == nil {
				request.Header.Set(quotaHeader, quotaProject)
			}
			return nil
		},
		sentIn: func(sent http.Header) bool { return sent.Get("Authorization") == bearer },
		expiry: token.Expiry,
	}, nil
}

// findGoogleCredentials reads files itself, since the library knows neither a byte order mark nor
// $CLOUDSDK_CONFIG, where gcloud writes if that is set. With no file, the library asks the metadata service.
func findGoogleCredentials(ctx context.Context) (*google.Credentials, error) {
	named, folder := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"), os.Getenv("CLOUDSDK_CONFIG")
	path := cmp.Or(named, filepath.Join(cmp.Or(folder, gcloudFolder()), "application_default_credentials.json"))
	content, err := text.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && named+folder == "":
		return google.FindDefaultCredentials(ctx, googleScope)
	case err != nil:
		return nil, err
	}
	return parseGoogleCredentials(ctx, []byte(content))
}

func gcloudFolder() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "gcloud")
	}
	return os.Getenv("HOME") + "/.config/gcloud"
}

func parseGoogleCredentials(ctx context.Context, content []byte) (*google.Credentials, error) {
	var file googleFile
	if json.Unmarshal(content, &file) != nil {
		return nil, errors.New("the credentials are not a JSON object with the expected fields")
	}
	return google.CredentialsFromJSONWithType(ctx, content, file.Type, googleScope)
}

// A watchedTransport notes what the library's errors lose: whether the last failure was an outage,
// and which secrets were sent. Its requests come one after another.
type watchedTransport struct {
	ctx     context.Context // some of the library's requests have none
	next    http.RoundTripper
	outage  bool
	secrets []string
}

func (w *watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	w.secrets = append(w.secrets, redact.InHeader(request.Header)...)
	if request.GetBody != nil {
		if body, err := request.GetBody(); err == nil {
			content, _ := io.ReadAll(body)
			form, _ := url.ParseQuery(string(content))
			w.secrets = append(w.secrets, redact.InForm(form)...)
		}
	}
	response, err := w.next.RoundTrip(request.WithContext(w.ctx))
	w.outage = err != nil || isOutageStatus(response.StatusCode)
	return response, err
}

// isMetadataOutage goes by the error, since the metadata library has a client of its own, with no proxy.
func isMetadataOutage(err error) bool {
	if refusal, ok := errors.AsType[*metadata.Error](err); ok {
		return isOutageStatus(refusal.Code)
	}
	_, onTheWay := errors.AsType[net.Error](err)
	return onTheWay || errors.Is(err, io.ErrUnexpectedEOF)
}

func isOutageStatus(status int) bool { return status >= 500 || status == http.StatusTooManyRequests }
