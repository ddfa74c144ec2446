package cloud

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// rereadAfter lets keys that a login has written to a file take effect before the old ones are rejected.
const rereadAfter = time.Minute

// AWS says how to sign requests with Signature Version 4. Only Server is required.
// Errors name a field by the command-line flag that sets it.
type AWS struct {
	Server    *url.URL
	Profile   string          // by default the SDK's
	Region    string          // by default the URL's, or else the SDK's
	Service   string          // by default the URL's
	Transport *http.Transport // whose proxy and TLS settings serve the SDK's own requests
}

// Source returns a source that uses the SDK's whole credential chain.
func (a AWS) Source() (*Source, error) {
	if a.Server == nil {
		return nil, errors.New("cloud.AWS.Server is not set")
	}
	service, region := awsEndpoint(a.Server)
	a.Service, a.Region, a.Transport = cmp.Or(a.Service, service), cmp.Or(a.Region, region), orDefault(a.Transport)
	if a.Service == "" {
		return nil, fmt.Errorf("%s does not show which AWS service it is: add --aws-service, such as bedrock-agentcore, execute-api or lambda", text.Origin(a.Server))
	}
	return newSource(a.load, fmt.Sprintf("it refuses the AWS signature for the service %s: check the identity's permissions, --aws-region and --aws-service, "+
		"and if the login has expired, %s", a.Service, a.loginAdvice())), nil
}

func (a AWS) loginAdvice() string {
	var profile string
	if name := cmp.Or(a.Profile, os.Getenv("AWS_PROFILE")); name != "" {
		profile = " --profile " + text.Sanitize(name)
	}
	return fmt.Sprintf("run `aws login%s` or `aws sso login%[1]s`", profile)
}

func (a AWS) load(ctx context.Context) (lease, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.Proxy, t.DisableKeepAlives = exceptMetadata(a.Transport.Proxy), true
		if own := a.Transport.TLSClientConfig; own != nil && own.RootCAs != nil {
			t.TLSClientConfig.RootCAs = own.RootCAs.Clone() // the SDK adds AWS_CA_BUNDLE to it
		}
	})
	// The profile's own region is where its login is valid, so the server's is only the default.
	settings, err := loadConfig(ctx, config.WithSharedConfigProfile(a.Profile), config.WithDefaultRegion(a.Region),
		config.WithHTTPClient(client), config.WithLogger(logging.Nop{}))
	if err != nil {
		return lease{}, fmt.Errorf("the AWS configuration cannot be used (%s): check --aws-profile, or %s%s",
			excerpt(err, misplacedForAWS(settings)...), a.loginAdvice(), markedFile())
	}
	region := cmp.Or(a.Region, settings.Region)
	if region == "" {
		return lease{}, errors.New("neither the URL nor the AWS configuration names a region: add --aws-region")
	}
	keys, err := settings.Credentials.Retrieve(ctx)
	if err != nil {
		return lease{}, a.explain(err, misplacedForAWS(settings))
	}
	if keys.Expired() {
		return lease{}, fmt.Errorf("the AWS credentials have expired: %s", a.loginAdvice())
	}
	signer := newSigner(keys, a.Service, region)
	found := lease{authorize: signer.sign, sentIn: signer.signed}
	if keys.CanExpire {
		found.expiry = keys.Expires
	} else if strings.HasPrefix(keys.Source, "SharedConfigCredentials") {
		found.reloadAt = time.Now().Round(0).Add(rereadAfter)
	}
	return found, nil
}

func (a AWS) explain(err error, secrets []string) error {
	_, fromProcess := errors.AsType[*processcreds.ProviderError](err)
	switch {
	case fromProcess: // the SDK quotes its output
		return fmt.Errorf("the AWS profile's credential_process failed or printed no valid credentials: "+
			"run it in a terminal to see why, and name programs by their full path; or %s", a.loginAdvice())
	case strings.Contains(err.Error(), "no EC2 IMDS role found"): // the end of the chain
		return fmt.Errorf("no AWS credentials were found: %s, or choose a profile with --aws-profile%s", a.loginAdvice(), markedFile())
	case isAWSOutage(err):
		return fmt.Errorf("%w: %s", auth.ErrUnavailable, excerpt(err, secrets...))
	}
	return fmt.Errorf("the AWS login has expired or cannot be used (%s): %s", excerpt(err, secrets...), a.loginAdvice())
}

// isAWSOutage is the SDK's test for a retry, without expired keys: waiting brings no new ones.
func isAWSOutage(err error) bool {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && strings.HasPrefix(refusal.ErrorCode(), "ExpiredToken") {
		return false
	}
	return retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// markedFile explains a profile that seems to be missing. The SDK takes files by their path only.
func markedFile() string {
	for _, path := range []string{
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename()),
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename()),
	} {
		if content, _ := os.ReadFile(path); bytes.HasPrefix(content, []byte("\uFEFF")) || bytes.HasPrefix(content, []byte{0xFF, 0xFE}) {
			return "; " + path + " starts with a byte order mark, which AWS's SDK cannot read: save it as UTF-8 without one"
		}
	}
	return ""
}
