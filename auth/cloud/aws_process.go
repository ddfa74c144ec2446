package cloud

import (
	"cmp"
	"context"
	"os/exec"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// loadConfig keeps a credential_process from reading the host's messages, and from writing secrets to
// the host's log. The SDK's provider hands it stdin and stderr, so another takes its place: as the
// profile's own, or as the source of a role.
func loadConfig(ctx context.Context, options ...func(*config.LoadOptions) error) (settings aws.Config, err error) {
	detached := processcreds.NewProviderCommand(processcreds.NewCommandBuilderFunc(func(ctx context.Context) (*exec.Cmd, error) {
		cmd, err := processcreds.DefaultNewCommandBuilder{Args: []string{processOf(settings)}}.NewCommand(ctx)
		if err == nil {
			cmd.Stdin, cmd.Stderr = nil, nil
		}
		return cmd, err
	}))
	detach := func(provider *aws.CredentialsProvider) {
		if aws.IsCredentialsProvider(*provider, detached) {
			*provider = detached
		}
	}
	settings, err = config.LoadDefaultConfig(ctx, append(options, config.WithAssumeRoleCredentialOptions(func(role *stscreds.AssumeRoleOptions) {
		if client, ok := role.Client.(*sts.Client); ok {
			role.Client = sts.New(client.Options(), func(o *sts.Options) { detach(&o.Credentials) })
		}
	}))...)
	detach(&settings.Credentials)
	return settings, err
}

// processOf returns the credential_process at the end of the profile's chain of source profiles.
func processOf(settings aws.Config) (command string) {
	for _, profile := range profilesOf(settings) {
		command = cmp.Or(profile.CredentialProcess, command)
	}
	return command
}

// profilesOf returns the chosen profile and its chain of source profiles.
func profilesOf(settings aws.Config) (chain []*config.SharedConfig) {
	for _, source := range settings.ConfigSources {
		shared, _ := source.(config.SharedConfig)
		for profile := &shared; profile != nil; profile = profile.Source {
			chain = append(chain, profile)
		}
	}
	return chain
}
