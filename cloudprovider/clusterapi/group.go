package clusterapi

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tandem/tandem/cloudprovider"
)

var errNoReplicas = errors.New("it has no spec.replicas")

// group is a MachineDeployment, MachineSet or MachinePool. Its reads answer from the last Refresh.
type group struct {
	id       string
	provider *provider
	state    atomic.Pointer[state]
}

// state is one reading of a group. It does not change once it is stored.
type state struct {
	object    *scalable
	min, max  int
	inventory inventory
	template  *cloudprovider.Template
	options   cloudprovider.Options
	notices   []cloudprovider.Notice
	// err is set if the group's bounds or size cannot be read.
	err error
}

func (g *group) Id() string   { return g.id }
func (g *group) MinSize() int { return min(g.state.Load().min, g.MaxSize()) }

// MaxSize leaves out the replicas that stuck Machines hold.
func (g *group) MaxSize() int {
	s := g.state.Load()
	return min(s.max, max(s.max-s.inventory.stuck, s.inventory.target()))
}

func (g *group) TargetSize(context.Context) (int, error) {
	s := g.state.Load()
	return s.inventory.target(), s.err
}

func (g *group) Nodes(context.Context) ([]cloudprovider.Instance, error) {
	return g.state.Load().inventory.instances(), nil
}

func (g *group) TemplateNodeInfo(context.Context) (*cloudprovider.Template, error) {
	return g.state.Load().template, nil
}

func (g *group) Options(context.Context, cloudprovider.Options) (cloudprovider.Options, error) {
	return g.state.Load().options, nil
}

func (g *group) Notices(context.Context) []cloudprovider.Notice {
	s := g.state.Load()
	notices := slices.Clone(s.notices)
	if obstacle := s.inventory.obstacle(nil); obstacle != nil {
		notices = append(notices, *obstacle)
	}
	return notices
}
