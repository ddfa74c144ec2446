package cli

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"

	"github.com/mcp-tether/mcp-tether/auth/cloud"
)

// cloudFlags choose a cloud's own identity, which takes the place of OAuth.
type cloudFlags struct {
	AWS            bool   `name:"aws" help:"Sign every request with AWS Signature Version 4. The flags below imply it."`
	AWSProfile     string `name:"aws-profile" placeholder:"NAME" holds:"public" help:"Take the credentials from this profile, not from the SDK's default chain."`
	AWSRegion      string `name:"aws-region" placeholder:"REGION" holds:"public" help:"The region to sign for. Default: the URL's, else the profile's."`
	AWSService     string `name:"aws-service" placeholder:"NAME" holds:"public" help:"The service to sign for, if the URL does not show it."`
	Google         bool   `help:"Send an access token from Google's Application Default Credentials."`
	GoogleAudience string `placeholder:"AUDIENCE" holds:"public" help:"Send an ID token for this audience instead, as Cloud Run and IAP want. Implies --google."`
}

func (f *cloudFlags) usesAWS() bool    { return f.AWS || f.AWSProfile+f.AWSRegion+f.AWSService != "" }
func (f *cloudFlags) usesGoogle() bool { return f.Google || f.GoogleAudience != "" }

// flag names the chosen cloud, if there is one.
func (f *cloudFlags) flag() string {
	return flagsGiven(map[string]bool{"--aws": f.usesAWS(), "--google": f.usesGoogle()})
}

func (f *cloudFlags) source(server *url.URL, transport *http.Transport) (*cloud.Source, error) {
	switch {
	case f.usesAWS() && f.usesGoogle():
		return nil, errors.New("choose one of --aws and --google")
	case f.usesAWS():
		return cloud.AWS{Server: server, Profile: f.AWSProfile, Region: f.AWSRegion, Service: f.AWSService, Transport: transport}.Source()
	}
	return cloud.Google{Audience: f.GoogleAudience, Transport: transport}.Source(), nil
}

// who lists what is known of the identity before any credentials are read.
func (f *cloudFlags) who(lookupEnv func(string) (string, bool)) []string {
	if f.usesAWS() {
		profile, _ := lookupEnv("AWS_PROFILE")
		return []string{"aws", cmp.Or(f.AWSProfile, profile)}
	}
	file, _ := lookupEnv("GOOGLE_APPLICATION_CREDENTIALS")
	return []string{"google", f.GoogleAudience, file}
}
