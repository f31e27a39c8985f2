package aws

import (
	"fmt"
	"testing"
)

func TestCloudConfigOverridesAnEndpoint(t *testing.T) {
	elsewhere := newFake(t, &fakeGroup{name: "private"})
	f := newFake(t, &fakeGroup{name: "public"})
	config := discovering("managed")
	config.CloudConfig = writeFile(t, fmt.Sprintf(`[Global]
Zone = us-east-1a

[ServiceOverride "1"]
	Service = autoscaling
	Region = us-east-1
	URL = %s
	SigningRegion = us-east-1

[ServiceOverride "2"]
	Service = ec2
	Region = eu-west-1
	URL = %[1]s
`, elsewhere.url))
	p := f.provider(config)
	f.loop(p, 0)
	templateOf(t, groupOf(t, p, "private"))
	equal(t, "calls to the override", elsewhere.calls, map[string]int{describeGroups: 1})
}

func TestBadConfigurationNamesItsCause(t *testing.T) {
	const override = "[ServiceOverride \"1\"]\nService = ec2\nRegion = us-east-1\n"
	for want, edit := range map[string]func(*testing.T, *Config){
		"needs --node-group-auto-discovery": func(_ *testing.T, c *Config) { c.AutoDiscovery = nil },
		"--aws-pod-limit":                   func(_ *testing.T, c *Config) { c.PodLimit = "many" },
		"--aws-memory-overhead":             func(_ *testing.T, c *Config) { c.MemoryOverhead = 7.5 },
		"set AWS_REGION": func(t *testing.T, _ *Config) {
			t.Setenv("AWS_REGION", "")
			t.Setenv("AWS_DEFAULT_REGION", "")
		},
		"no such file":                 func(t *testing.T, c *Config) { c.CloudConfig = t.TempDir() + "/absent" },
		"not an http or https address": func(t *testing.T, c *Config) { c.CloudConfig = writeFile(t, override+"URL = ec2") },
		"only by method v4": func(t *testing.T, c *Config) {
			c.CloudConfig = writeFile(t, override+"URL = http://127.0.0.1\nSigningMethod = v2")
		},
		`unknown field "reserved"`: func(t *testing.T, c *Config) { c.PriceFile = writeFile(t, "reserved: {m5.large: 1}") },
		"want a positive number":   func(t *testing.T, c *Config) { c.PriceFile = writeFile(t, "spot: {m5.large: -1}") },
	} {
		t.Run(want, func(t *testing.T) {
			newFake(t)
			config := discovering("managed")
			edit(t, &config)
			_, err := New(t.Context(), config)
			wantError(t, err, want)
		})
	}
}
