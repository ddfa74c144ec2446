package cloud

import (
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// misplaced returns those of the paths that may be secrets. A library quotes one that it cannot open.
func misplaced(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !text.MayBeSecret(path) })
}

// misplacedForAWS looks at every setting that names a file for the SDK to read.
func misplacedForAWS(settings aws.Config) []string {
	var paths []string
	for _, name := range []string{
		"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		paths = append(paths, os.Getenv(name))
	}
	for _, profile := range profilesOf(settings) {
		paths = append(paths, profile.WebIdentityTokenFile)
	}
	return misplaced(paths...)
}
