package worldtest

import "github.com/tandem/tandem/internal/world"

// Requests is the process's way to write to ProvisioningRequests.
func (p *Process) Requests() world.Requests { return world.NewRequests(p.world.World, p.link) }
