package metrics

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// rediscoverMissing is how soon an API that appears is picked up.
	rediscoverMissing = 5 * time.Second
	rediscoverFound   = 5 * time.Minute
)

// discovery looks up one group at a time. client-go's RESTMapper fetches them
// all under one lock, so a hung adapter would hold up every lookup.
type discovery struct {
	client   *Client
	versions memo[string, []string]
	kinds    memo[schema.GroupKind, located]
}

type located struct{ prefix, resource string }

// versionsOf gives the served versions of a group, the preferred one first.
func (d *discovery) versionsOf(ctx context.Context, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	return d.versions.get(ctx, group, func() ([]string, error) {
		location, err := join("/apis", group)
		if err != nil {
			return nil, err
		}
		var found metav1.APIGroup
		if err := d.client.get(ctx, d.client.server, location, nil, &found); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("the cluster does not serve %s", group)
		} else if err != nil {
			return nil, fmt.Errorf("looking up %s: %w", group, err)
		}
		var versions []string
		for _, v := range append([]metav1.GroupVersionForDiscovery{found.PreferredVersion}, found.Versions...) {
			if v.Version != "" && !slices.Contains(versions, v.Version) {
				versions = append(versions, v.Version)
			}
		}
		return versions, nil
	})
}

// api gives the path of a group at a served version that is one of known.
func (d *discovery) api(ctx context.Context, group string, known ...string) (string, error) {
	versions, err := d.versionsOf(ctx, group)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(versions, func(v string) bool { return slices.Contains(known, v) })
	if i < 0 {
		return "", fmt.Errorf("the cluster serves %s at none of %s", group, strings.Join(known, ", "))
	}
	return apiPath(group, versions[i]), nil
}

// resource gives the path of a kind's API and the kind's name in it.
func (d *discovery) resource(ctx context.Context, kind schema.GroupKind) (prefix, resource string, err error) {
	found, err := d.kinds.get(ctx, kind, func() (located, error) {
		versions, err := d.versionsOf(ctx, kind.Group)
		if err != nil {
			return located{}, err
		}
		for _, version := range versions {
			var list metav1.APIResourceList
			prefix := apiPath(kind.Group, version)
			if err := d.client.get(ctx, d.client.server, prefix, nil, &list); err != nil {
				return located{}, fmt.Errorf("looking up %s: %w", kind, err)
			}
			for _, r := range list.APIResources {
				if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
					return located{prefix, r.Name}, nil
				}
			}
		}
		return located{}, fmt.Errorf("the cluster has no kind %s", kind)
	})
	return found.prefix, found.resource, err
}

func apiPath(group, version string) string {
	if group == "" {
		return "/api/" + version
	}
	return "/apis/" + group + "/" + version
}

// memo keeps answers for a while, and lets concurrent askers share one lookup.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]*answer[V]
}

type answer[V any] struct {
	ready chan struct{}
	value V
	err   error
	// expires is zero until ready is closed, and guarded by the memo's lock.
	expires time.Time
}

func (m *memo[K, V]) get(ctx context.Context, key K, lookUp func() (V, error)) (V, error) {
	a, mine := m.claim(key)
	if mine {
		a.value, a.err = lookUp()
		life := rediscoverFound
		if ctx.Err() != nil {
			life = 0
		} else if a.err != nil {
			life = rediscoverMissing
		}
		m.mu.Lock()
		a.expires = time.Now().Add(life)
		m.mu.Unlock()
		close(a.ready)
	}
	select {
	case <-a.ready:
		return a.value, a.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func (m *memo[K, V]) claim(key K) (a *answer[V], mine bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.answers[key]; a != nil && (a.expires.IsZero() || time.Now().Before(a.expires)) {
		return a, false
	}
	if m.answers == nil {
		m.answers = map[K]*answer[V]{}
	}
	a = &answer[V]{ready: make(chan struct{})}
	m.answers[key] = a
	return a, true
}
