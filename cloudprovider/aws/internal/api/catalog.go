package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// eksTimeout is short, since a fully private cluster often cannot reach EKS at all.
const eksTimeout = 5 * time.Second

// Catalog resolves groups into definitions, in batches and through caches, so that a
// steady loop asks AWS for none of it. It is not safe for concurrent use.
type Catalog struct {
	configurations *cache[string, asg.Spec]
	templates      *cache[asg.TemplateRef, asg.Spec]
	nodegroups     *cache[NodegroupRef, *asg.Nodegroup]
	images         *cache[string, asg.Image]
	matches        *cache[Search, []string]
	types          *cache[string, asg.InstanceType]
}

// NewCatalog returns an empty catalog.
func NewCatalog(client *Client) *Catalog {
	c := &Catalog{
		configurations: newCache(20*time.Minute, 50, client.Configurations),
		templates:      newSingleCache(2*time.Minute, client.Template),
		nodegroups:     newSingleCache(5*time.Minute, client.Nodegroup),
		images:         newCache(12*time.Hour, 100, client.Images),
		matches:        newSingleCache(time.Hour, client.Matches),
		types:          newCache(12*time.Hour, 100, client.InstanceTypes),
	}
	c.nodegroups.timeout = eksTimeout
	return c
}

// Load fetches what Define needs for these groups. Each stage's keys come from
// the answers of the stages before.
func (c *Catalog) Load(ctx context.Context, groups []asg.Group, now time.Time) {
	var choices []asg.Choice
	var types []string
	for _, g := range groups {
		choices = append(choices, g.Choices...)
		if g.CapacityType == asg.ByVCPU || g.CapacityType == asg.ByMemory {
			types = append(types, each(g.Instances, func(i asg.Instance) string { return i.Type })...)
		}
	}
	c.nodegroups.load(ctx, each(groups, nodegroupOf), now)
	c.configurations.load(ctx, each(choices, func(choice asg.Choice) string { return choice.Configuration }), now)
	c.templates.load(ctx, each(choices, func(choice asg.Choice) asg.TemplateRef { return choice.Template }), now)

	var specs []asg.Spec
	for _, choice := range choices {
		if spec, err := c.spec(choice); err == nil {
			specs = append(specs, spec)
		}
	}
	c.images.load(ctx, each(specs, imageOf), now)
	c.matches.load(ctx, each(specs, c.search), now)
	for _, spec := range specs {
		names, _ := c.typeNames(spec) // Define reports the failure.
		types = append(types, names...)
	}
	c.types.load(ctx, types, now)
}

func each[T, K any](items []T, key func(T) K) []K {
	keys := make([]K, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	return keys
}

func nodegroupOf(g asg.Group) NodegroupRef {
	ref := NodegroupRef{Cluster: g.Tags["eks:cluster-name"], Name: g.Tags["eks:nodegroup-name"]}
	if ref.Cluster == "" || ref.Name == "" {
		return NodegroupRef{}
	}
	return ref
}

// imageOf gives "" for an alias that could not be resolved.
func imageOf(spec asg.Spec) string {
	if !strings.HasPrefix(spec.ImageID, "ami-") {
		return ""
	}
	return spec.ImageID
}

// spec is the choice's launch configuration or template, with its overrides applied.
func (c *Catalog) spec(choice asg.Choice) (asg.Spec, error) {
	spec, err := c.templates.get(choice.Template)
	what := fmt.Sprintf("version %s of launch template %s", choice.Template.Version, cmp.Or(choice.Template.Name, choice.Template.ID))
	if choice.Configuration != "" {
		spec, err = c.configurations.get(choice.Configuration)
		what = "launch configuration " + choice.Configuration
	}
	if err != nil {
		return spec, fmt.Errorf("reading %s: %w", what, err)
	}
	if choice.InstanceType != "" || choice.Requirements != "" {
		spec.InstanceType, spec.Requirements = choice.InstanceType, choice.Requirements
	}
	spec.ImageID = cmp.Or(choice.ImageID, spec.ImageID)
	return spec, nil
}

func (c *Catalog) search(spec asg.Spec) Search {
	image, err := c.images.get(imageOf(spec))
	if spec.Requirements == "" || err != nil {
		return Search{}
	}
	return Search{Requirements: spec.Requirements, Architecture: image.Architecture}
}

func (c *Catalog) typeNames(spec asg.Spec) ([]string, error) {
	if spec.Requirements == "" {
		return []string{spec.InstanceType}, nil
	}
	if _, err := c.images.get(imageOf(spec)); err != nil {
		return nil, fmt.Errorf("reading image %s, whose architecture the instance requirements need: %w", spec.ImageID, err)
	}
	names, err := c.matches.get(c.search(spec))
	if err != nil {
		return nil, fmt.Errorf("finding an instance type that meets the requirements: %w", err)
	}
	return names, nil
}

// Define returns what is known of a loaded group. The error says what is
// missing, and Lasting tells whether it will stay so. Without candidates
// there is always an error.
func (c *Catalog) Define(g asg.Group) (asg.Definition, error) {
	definition := asg.Definition{Group: g}
	var managedErr error
	if ref := nodegroupOf(g); ref != (NodegroupRef{}) {
		if definition.Managed, managedErr = c.nodegroups.get(ref); managedErr != nil {
			managedErr = fmt.Errorf("reading the labels and taints of EKS node group %s: %w", ref.Name, managedErr)
		}
	}
	var all []asg.Candidate
	var unlisted error
	for _, choice := range g.Choices {
		candidates, missing, err := c.candidates(g, choice)
		if err != nil {
			return definition, err
		}
		all, unlisted = append(all, candidates...), cmp.Or(unlisted, missing)
	}
	if len(all) == 0 {
		return definition, unlisted
	}
	definition.Candidates = all
	return definition, managedErr
}

// candidates leaves out the types that the region lacks, which cannot be
// launched, and names one of them in unlisted.
func (c *Catalog) candidates(g asg.Group, choice asg.Choice) (candidates []asg.Candidate, unlisted, err error) {
	spec, err := c.spec(choice)
	if err != nil {
		return nil, nil, err
	}
	image, err := c.images.get(imageOf(spec))
	if err != nil && !Lasting(err) {
		return nil, nil, fmt.Errorf("reading image %s: %w", spec.ImageID, err)
	}
	names, err := c.typeNames(spec)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		t, err := c.types.get(name)
		if err != nil {
			unlisted = fmt.Errorf("reading instance type %q: %w", name, err)
			if errors.Is(err, ErrMissing) {
				continue
			}
			return nil, nil, unlisted
		}
		candidates = append(candidates, asg.Candidate{Spec: spec, Image: image, Type: t, Weight: weigh(g, choice, t)})
	}
	return candidates, unlisted, nil
}
