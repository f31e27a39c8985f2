package aws

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/aws/internal/api"
	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// requestPrefix starts the ID of a request that AWS failed to fill: PREFIX/N/GROUP.
const requestPrefix = "aws-unfilled:///"

// group is an Auto Scaling group. Its reads answer from the last Refresh.
type group struct {
	name   string
	client *api.Client
	clock  clock.PassiveClock
	// bounds are those of --nodes, or nil.
	bounds *asg.Bounds

	// resizing is held from the read that a write is based on until the write is noted.
	resizing sync.Mutex

	mu          sync.Mutex
	reading     asg.Group
	ledger      asg.Ledger
	description description
	// unreliable says why the latest reading was not believed, and unreliableSince since when.
	unreliable      error
	unreliableSince time.Time
	launches        launchWatch
}

// description is what the catalog says about a group.
type description struct {
	asg.Declaration
	// missing says what could not be read for the Declaration.
	missing     error
	weights     api.Weights
	unweighable error
	price       float64
	priced      bool
}

// view is a consistent copy of what is believed about a group.
type view struct {
	asg.Group
	size        asg.Size
	description description
	failure     *cloudprovider.LaunchError
	// err is set if the sizes and instances cannot be relied on.
	err error
}

func (g *group) Id() string   { return g.name }
func (g *group) MinSize() int { return g.view().size.MinMachines() }
func (g *group) MaxSize() int { return g.view().size.MaxMachines() }

func (g *group) TargetSize(context.Context) (int, error) {
	v := g.view()
	return v.size.Target(), v.err
}

// Nodes lists unfilled requests only once their launch has failed.
func (g *group) Nodes(context.Context) ([]cloudprovider.Instance, error) {
	v := g.view()
	if v.err != nil {
		return nil, v.err
	}
	states := map[asg.Phase]cloudprovider.InstanceState{
		asg.Pending: cloudprovider.InstanceCreating, asg.InService: cloudprovider.InstanceRunning, asg.Leaving: cloudprovider.InstanceDeleting,
	}
	instances := make([]cloudprovider.Instance, len(v.Instances))
	for i, instance := range v.Instances {
		instances[i] = cloudprovider.Instance{ID: instance.ProviderID(), State: states[instance.Phase], Zone: instance.Zone, Protected: instance.Protected}
	}
	if v.failure == nil {
		return instances, nil
	}
	for n := range v.size.Unfilled() {
		instances = append(instances, cloudprovider.Instance{
			ID: fmt.Sprintf("%s%d/%s", requestPrefix, n+1, g.name), State: cloudprovider.InstanceCreating, Error: v.failure,
		})
	}
	return instances, nil
}

func groupOfRequest(id string) (name string, ok bool) {
	rest, ok := strings.CutPrefix(id, requestPrefix)
	_, name, _ = strings.Cut(rest, "/")
	return name, ok
}

// TemplateNodeInfo leaves the group's real nodes to stand in when a right or
// a route is lacking. A passing failure is an error, so that nothing is planned on a guess.
func (g *group) TemplateNodeInfo(context.Context) (*cloudprovider.Template, error) {
	switch d := g.view().description; {
	case d.missing != nil && !api.Lasting(d.missing):
		return nil, d.missing
	case d.Template == nil:
		return nil, cloudprovider.ErrNotImplemented
	default:
		return d.Template, nil
	}
}

func (g *group) HourlyPrice(context.Context) (float64, error) {
	d := g.view().description
	if !d.priced {
		return 0, cloudprovider.ErrNotImplemented
	}
	return d.price, nil
}

func (g *group) Options(context.Context, cloudprovider.Options) (cloudprovider.Options, error) {
	return g.view().description.Options, nil
}

func (g *group) Notices(context.Context) []cloudprovider.Notice {
	v := g.view()
	if v.Name == "" {
		return nil
	}
	notices := slices.Concat(v.Notices(v.size.Bounds), v.description.Notices)
	if missing := v.description.missing; api.Lasting(missing) {
		notices = append(notices, cloudprovider.Notice{Code: "TemplateIncomplete", Message: missing.Error()})
	}
	return notices
}
