package doctor

import (
	"bytes"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

func TestCloudsFlagIsSuggestedUnlessCredentialsWereSent(t *testing.T) {
	for sent, want := range map[string]bool{"X-Tenant": true, "Authorization": false} {
		var out bytes.Buffer
		e := &exam{
			printer:     report.NewPrinter(&out, io.Discard, func(string) (string, bool) { return "", false }, false),
			interrupted: func() bool { return false },
			credentials: &credentials{names: []string{sent}},
		}
		e.Config.URL = &url.URL{Scheme: "https", Host: "id.lambda-url.eu-west-1.on.aws"} // only its name is read
		e.credentialsRejected(t.Context(), transport.Problem{Seen: "it answered HTTP 403"})
		if strings.Contains(out.String(), "--aws") != want {
			t.Errorf("with %s: %s", sent, &out)
		}
	}
}
