package cloud

import (
	"net/url"
	"strings"
)

// Suggest names the flag for a URL that belongs to a cloud, and is empty for any other.
func Suggest(server *url.URL) string {
	service, _ := awsEndpoint(server)
	switch host := hostOf(server); {
	case service != "":
		return "this URL is one of AWS: if the server uses IAM, add --aws, or --aws-profile NAME"
	case strings.HasSuffix(host, ".run.app"):
		return "this URL is one of Cloud Run: if the service uses IAM, add --google-audience https://" + host + " to the flags"
	case strings.HasSuffix(host, ".googleapis.com"):
		return "this URL is one of Google: add --google, after `gcloud auth application-default login`"
	}
	return ""
}

func hostOf(server *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(server.Hostname()), ".")
}

// awsEndpoint returns the signing name and the region that a URL shows, if it is one of AWS.
func awsEndpoint(server *url.URL) (service, region string) {
	host := "." + hostOf(server)
	for _, domain := range []string{".vpce.amazonaws.com", ".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"} {
		rest, found := strings.CutSuffix(host, domain)
		labels := strings.Split(rest, ".")
		if !found || len(labels) < 3 {
			continue
		}
		switch service, region = labels[len(labels)-2], labels[len(labels)-1]; {
		case strings.Count(region, "-") < 2:
		case service == "lambda-url":
			return "lambda", region
		case domain == ".api.aws", service == "bedrock-agentcore", service == "execute-api":
			return service, region
		}
	}
	return "", ""
}
