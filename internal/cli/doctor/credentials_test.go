package doctor

import (
	"net/url"
	"strings"
	"testing"
)

func TestCloudURLsGetTheirFlag(t *testing.T) {
	for host, want := range map[string]string{
		"id.lambda-url.eu-west-1.on.aws": "add --aws",
		"app-1.europe-west1.run.app":     "add --google-audience https://app-1.europe-west1.run.app",
		"bigquery.googleapis.com":        "Add --google ",
		"mcp.example.com":                "",
	} {
		if got := cloudAdvice(&url.URL{Host: host}); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q", host, got)
		}
	}
}
