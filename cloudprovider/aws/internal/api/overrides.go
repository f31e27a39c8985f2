package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/tandem/tandem/internal/words"
)

// override is a ServiceOverride section of a cloud-config file. The zero value changes nothing.
type override struct{ url, signingRegion string }

func (o override) apply(endpoint **string, region *string) {
	if o.url != "" {
		*endpoint, *region = &o.url, cmp.Or(o.signingRegion, *region)
	}
}

// readOverrides returns the region's overrides by service. Other sections belong
// to the cloud controller manager, which reads the same file.
func readOverrides(path, region string) (map[string]override, error) {
	overrides := map[string]override{}
	if path == "" {
		return overrides, nil
	}
	data, err := words.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{Insensitive: true, AllowBooleanKeys: true}, data)
	if err != nil {
		return nil, err
	}
	for _, section := range file.Sections() {
		if !strings.HasPrefix(section.Name(), "serviceoverride") {
			continue
		}
		keys := section.KeysHash()
		if err := checkOverride(keys); err != nil {
			return nil, fmt.Errorf("[%s]: %w", section.Name(), err)
		}
		if keys["region"] != region {
			continue
		}
		if _, repeated := overrides[keys["service"]]; repeated {
			return nil, fmt.Errorf("[%s]: %s in %s is overridden twice", section.Name(), keys["service"], region)
		}
		overrides[keys["service"]] = override{url: keys["url"], signingRegion: keys["signingregion"]}
	}
	return overrides, nil
}

func checkOverride(keys map[string]string) error {
	if keys["service"] == "" || keys["region"] == "" {
		return errors.New("an override needs Service, Region and URL")
	}
	if address, err := url.Parse(keys["url"]); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return fmt.Errorf("URL %q is not an http or https address", keys["url"])
	}
	switch keys["service"] {
	case "autoscaling", "ec2", "eks", "pricing":
		if cmp.Or(keys["signingmethod"], "v4") != "v4" || cmp.Or(keys["signingname"], keys["service"]) != keys["service"] {
			return errors.New("requests can be signed only by method v4, in the service's own name")
		}
	}
	return nil
}
