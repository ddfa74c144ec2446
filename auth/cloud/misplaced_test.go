package cloud

import "testing"

const misplacedToken = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhZGEifQ.hush0aB1cD"

func TestAWSQuotesNoSecretInPlaceOfAPath(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/r"
	for _, variable := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "AWS_CA_BUNDLE"} {
		m := newMachine(t, nil)
		t.Setenv("AWS_ROLE_ARN", role)
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", m.url)
		t.Setenv(variable, misplacedToken)
		fails(t, m.aws(""), false)
		t.Setenv(variable, "mistyped.jwt")
		fails(t, m.aws(""), false, "mistyped.jwt")
	}
	m := newMachine(t, nil)
	m.write("config", "[default]\nrole_arn = "+role+"\nweb_identity_token_file = "+misplacedToken+"\n")
	fails(t, m.aws(""), false)
}

func TestGoogleQuotesNoSecretInPlaceOfAPath(t *testing.T) {
	m := newMachine(t, googleEndpoints)
	m.write(defaultFile, encode(object{
		"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": m.url + "/token",
		"credential_source": object{"file": misplacedToken},
	}))
	fails(t, Google{Transport: m.transport}.Source(), false)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", `{"client_secret":"hush"}`)
	fails(t, Google{Transport: m.transport}.Source(), false, "GOOGLE_APPLICATION_CREDENTIALS")
}
