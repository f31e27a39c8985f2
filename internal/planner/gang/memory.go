package gang

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/plan"
)

// Memory is what is kept between loops, beside the open operations. Its zero value is valid.
type Memory struct {
	// Backoffs has the requests that were refused, by UID.
	Backoffs map[types.UID]Backoff `json:"backoffs,omitempty"`
}

// Backoff is a refused request's wait.
type Backoff struct {
	Since time.Time     `json:"since"`
	Wait  plan.Duration `json:"wait"`
}

// Shifted moves the waits along with a clock that has jumped.
func (m Memory) Shifted(by time.Duration) Memory {
	m.Backoffs = maps.Clone(m.Backoffs)
	for uid, backoff := range m.Backoffs {
		m.Backoffs[uid] = Backoff{Since: backoff.Since.Add(by), Wait: backoff.Wait}
	}
	return m
}

func (b Backoff) until() time.Time { return b.Since.Add(time.Duration(b.Wait)) }

// backsOff reports whether a request's wait is running. One that another leader's clock put in the future is not.
func (p *planner) backsOff(s *set) bool {
	backoff := p.memory.Backoffs[s.subject.UID]
	return !backoff.Since.After(p.now) && p.now.Before(backoff.until())
}

// backoffOf is the wait of a request that this plan has refused, or has not tried.
func (p *planner) backoffOf(s *set) Backoff {
	last := p.memory.Backoffs[s.subject.UID]
	if p.backsOff(s) {
		return last
	}
	return Backoff{Since: p.now, Wait: plan.Duration(min(max(2*time.Duration(last.Wait), p.config.InitialBackoff), p.config.MaxBackoff))}
}

// nextMemory forgets the waits of requests that have been provisioned, or are gone. One that has
// only got as far as an order keeps its count, so that giving nodes back happens ever more rarely.
func (p *planner) nextMemory() (next Memory) {
	for _, s := range p.sets {
		backoff, known := p.memory.Backoffs[s.subject.UID]
		switch state := s.report.State; {
		case s.report.Kind != plan.GangRequest || len(next.Backoffs) >= p.config.MaxBackoffs:
			continue
		case state == plan.GangRefused:
			backoff = p.backoffOf(s)
		case !known || state != plan.GangWaiting && state != plan.GangPostponed:
			continue
		}
		if next.Backoffs == nil {
			next.Backoffs = map[types.UID]Backoff{}
		}
		next.Backoffs[s.subject.UID] = backoff
	}
	return next
}
