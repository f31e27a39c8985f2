package asg

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

// Selection says which groups to manage.
type Selection struct {
	// Tags must all be on a discovered group. An empty value matches any.
	Tags map[string]string
	// Named groups are managed whatever their tags, within these bounds.
	Named map[string]Bounds
}

// Bounds are a group's least and greatest capacity.
type Bounds struct{ Min, Max int }

// ParseSelection reads the values of --node-group-auto-discovery and --nodes.
func ParseSelection(discovery, nodes []string) (Selection, error) {
	if len(discovery)+len(nodes) == 0 {
		return Selection{}, errors.New("the aws provider needs --node-group-auto-discovery=asg:tag=KEY or --nodes=MIN:MAX:NAME")
	}
	s := Selection{Tags: map[string]string{}, Named: map[string]Bounds{}}
	for _, spec := range discovery {
		if err := s.addTags(spec); err != nil {
			return Selection{}, fmt.Errorf("--node-group-auto-discovery=%q: %w", spec, err)
		}
	}
	for _, spec := range nodes {
		if err := s.addNamed(spec); err != nil {
			return Selection{}, fmt.Errorf("--nodes=%q: %w", spec, err)
		}
	}
	return s, nil
}

func (s Selection) addTags(spec string) error {
	list, ok := strings.CutPrefix(spec, "asg:tag=")
	if !ok {
		return errors.New("want asg:tag=KEY[=VALUE],KEY[=VALUE]")
	}
	for tag := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(tag, "=")
		switch earlier := s.Tags[key]; {
		case key == "":
			return errors.New("a tag has no key")
		case earlier == "":
			s.Tags[key] = value
		case value != "" && value != earlier:
			return fmt.Errorf("tag %q cannot be both %q and %q: a group must match every tag of every flag", key, earlier, value)
		}
	}
	return nil
}

func (s Selection) addNamed(spec string) error {
	fields := strings.SplitN(spec, ":", 3)
	if len(fields) != 3 || fields[2] == "" {
		return errors.New("want MIN:MAX:NAME")
	}
	least, minErr := declare.ParseCount(fields[0])
	most, maxErr := declare.ParseCount(fields[1])
	if err := errors.Join(minErr, maxErr); err != nil {
		return err
	}
	if least > most {
		return errors.New("the minimum is above the maximum")
	}
	if _, repeated := s.Named[fields[2]]; repeated {
		return errors.New("the group is named twice")
	}
	s.Named[fields[2]] = Bounds{Min: int(least), Max: int(most)}
	return nil
}

// Selects reports whether the group is to be managed.
func (s Selection) Selects(g Group) bool {
	if _, named := s.Named[g.Name]; named {
		return true
	}
	for key, want := range s.Tags {
		if got, ok := g.Tags[key]; !ok || want != "" && got != want {
			return false
		}
	}
	return len(s.Tags) > 0
}
