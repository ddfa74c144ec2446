package cloud

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/testing/awstest"
)

func (m *machine) aws(profile string) *Source {
	server, _ := url.Parse("https://id.lambda-url.eu-west-1.on.aws/mcp")
	source, err := AWS{Server: server, Profile: profile, Transport: m.transport}.Source()
	check(m.t, err)
	m.t.Cleanup(func() { _ = source.Close() })
	return source
}

func keys(profile, id string) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = hush-%[2]s\n", profile, id)
}

func TestSignatureCoversWhatIsSent(t *testing.T) {
	m := newMachine(t, nil)
	m.write("credentials", keys("default", "KEY"))
	source := m.aws("")
	for _, address := range []string{
		"https://mcp.test",
		"https://mcp.test:443/mcp?b=2&a=x+y&flag",
		"https://mcp.test/runtimes/arn%3Aaws%3Abedrock-agentcore%3Aeu-west-1%3A1%3Aruntime%2Fmine/invocations?qualifier=DEFAULT",
	} {
		for _, body := range []string{"", `{"é":1}`} {
			request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
			check(t, err)
			shared := request.URL
			request.Host, request.Header = "", http.Header{"X-Amz-Mine": {"a"}, "Cookie": {"a=1"}}
			check(t, source.Authorize(request))
			request.Header.Set("Cookie", "a=1; b=2") // as the relay does
			if shared.String() != address {
				t.Errorf("the shared URL became %s", shared)
			}
			received := httptest.NewRequest(http.MethodPost, request.URL.RequestURI(), request.Body)
			received.Host, received.Header = request.URL.Host, request.Header
			if got := awstest.Signer(received, func(id string) string { return "hush-" + id }); got != "KEY/eu-west-1/lambda" {
				t.Errorf("%s with %q is signed by %q", address, body, got)
			}
			says(t, request.Header.Get("Authorization"), "x-amz-mine")
		}
	}
}

func TestNewAWSLoginNeedsNoRestart(t *testing.T) {
	m := newMachine(t, nil)
	source := m.aws("work")
	fails(t, source, false, "--aws-profile", "`aws login --profile work`")
	m.write("credentials", keys("work", "OLD"))
	old := sent(t, source)
	m.write("credentials", keys("work", "NEW"))
	_, err := source.Refresh(t.Context(), auth.Rejection{Status: http.StatusForbidden, Sent: old})
	check(t, err)
	says(t, sent(t, source), "Credential=NEW/")
}

func TestMissingAWSCredentialsNameTheCommand(t *testing.T) {
	fails(t, newMachine(t, nil).aws(""), false, "no AWS credentials were found", "`aws login`")
}

func TestRegionComesFromTheFlagTheURLOrTheProfile(t *testing.T) {
	m := newMachine(t, nil)
	m.write("credentials", keys("default", "KEY")+keys("nowhere", "KEY"))
	m.write("config", "[default]\nregion = of-the-profile\n")
	says(t, sent(t, m.aws("")), "/eu-west-1/lambda/")
	source := func(a AWS) *Source {
		a.Server, a.Service, a.Transport = &url.URL{Scheme: "https", Host: "mcp.test"}, "mine", m.transport
		source, err := a.Source()
		check(t, err)
		return source
	}
	says(t, sent(t, source(AWS{})), "/of-the-profile/mine/")
	says(t, sent(t, source(AWS{Region: "given"})), "/given/mine/")
	fails(t, source(AWS{Profile: "nowhere"}), false, "--aws-region")
}

func TestSingleSignOn(t *testing.T) {
	status := http.StatusServiceUnavailable
	m := newMachine(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"roleCredentials":{"accessKeyId":"SSO","secretAccessKey":"hush","sessionToken":"session","expiration":%d}}`, time.Now().Add(time.Hour).UnixMilli())
	})
	t.Setenv("USERPROFILE", m.home)
	const start = "https://sso.test/start"
	m.write("config", "[profile work]\nsso_start_url = "+start+"\nsso_region = eu-west-1\nsso_account_id = 1\nsso_role_name = r\n")
	login := func(lasts time.Duration) {
		m.write(fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte(start))),
			fmt.Sprintf(`{"accessToken":"hush","expiresAt":%q}`, time.Now().Add(lasts).UTC().Format(time.RFC3339)))
	}
	source := m.aws("work")
	login(-time.Hour)
	fails(t, source, false, "expired", "`aws sso login --profile work`")
	login(time.Hour)
	fails(t, source, true, "503")
	status = http.StatusOK
	says(t, sent(t, source), "Credential=SSO/", "X-Amz-Security-Token:[session]")
}

func TestExpiredSourceOfARoleIsNoOutage(t *testing.T) {
	m := newMachine(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, `<ErrorResponse><Error><Code>ExpiredToken</Code><Message>It is expired</Message></Error></ErrorResponse>`)
	})
	m.write("credentials", keys("default", "KEY"))
	m.write("config", "[profile role]\nsource_profile = default\nrole_arn = arn:aws:iam::123456789012:role/r\n")
	fails(t, m.aws("role"), false, "ExpiredToken", "`aws login --profile role`")
}

func TestAByteOrderMarkIsNamedAsTheCause(t *testing.T) {
	m := newMachine(t, nil)
	path := m.write("credentials", "\uFEFF[default]\r\naws_access_key_id = KEY\r\naws_secret_access_key = hush\r\n")
	fails(t, m.aws(""), false, path, "byte order mark")
}

func TestCredentialProcessGetsNoInputAndLeaksNoOutput(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the process is a shell script")
	}
	m := newMachine(t, func(w http.ResponseWriter, r *http.Request) {
		says(t, r.Header.Get("Authorization"), "Credential=PROCESS/")
		_, _ = io.WriteString(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>hush</SecretAccessKey>`+
			`<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	})
	host, err := os.Open(m.write("input", "the host's message"))
	check(t, err)
	defer host.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = host
	m.write("config", "[default]\ncredential_process = cat - "+m.home+"/output\n[profile role]\nsource_profile = default\nrole_arn = arn:aws:iam::123456789012:role/r\n")

	m.write("output", `{"Version":1,"SecretAccessKey":"hush",`)
	fails(t, m.aws(""), false, "credential_process")
	m.write("output", `{"Version":1,"AccessKeyId":"PROCESS","SecretAccessKey":"hush","Expiration":"2001-01-01T00:00:00Z"}`)
	fails(t, m.aws(""), false, "expired", "`aws login`")
	m.write("output", `{"Version":1,"AccessKeyId":"PROCESS","SecretAccessKey":"hush"}`)
	says(t, sent(t, m.aws("role")), "Credential=ROLE/")
	unread, _ := io.ReadAll(os.Stdin)
	says(t, string(unread), "the host's message")
}

func BenchmarkSign(b *testing.B) {
	signer := newSigner(aws.Credentials{AccessKeyID: "KEY", SecretAccessKey: "hush"}, "lambda", "eu-west-1")
	for _, size := range []int{200, 8 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			request, _ := http.NewRequest(http.MethodPost, "https://mcp.test/mcp", bytes.NewReader(make([]byte, size)))
			b.SetBytes(int64(size))
			for b.Loop() {
				request.Header = http.Header{}
				if err := signer.sign(request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
