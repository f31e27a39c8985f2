// Package metrics gets what autoscalers scale on: from the resource, custom
// and external metrics APIs and the scale subresource, or from objects in files.
package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

const (
	requestTimeout = 10 * time.Second
	// laneWidth is how many requests start at once on one API.
	laneWidth = 32
	// slotTime is how long a request may keep others of its API waiting.
	slotTime = 250 * time.Millisecond
)

// Client reads the metrics APIs and scale subresources. It finds APIs that are
// installed later. It is safe for concurrent use.
//
// It makes its own requests because k8s.io/metrics' custom and external
// clients take no context, so a hung adapter could not be given up on.
type Client struct {
	rest      *rest.RESTClient
	discovery discovery
	// Each API has its own lane, so that a slow adapter delays no other.
	resource, custom, external, server lane
}

// NewClient contacts nothing.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.ContentConfig = rest.ContentConfig{
		ContentType: runtime.ContentTypeJSON, AcceptContentTypes: runtime.ContentTypeJSON,
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
	}
	// The lanes pace requests. A shared rate limit would join them into one queue.
	config.QPS, config.RateLimiter = -1, nil
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making the metrics client: %w", err)
	}
	c := &Client{rest: client, resource: newLane(), custom: newLane(), external: newLane(), server: newLane()}
	c.discovery.client = c
	return c, nil
}

// REST speaks JSON to the same API server, without a rate limit.
func (c *Client) REST() rest.Interface { return c.rest }

// ScalePath is the URL path of the scale subresource of a's target.
func (c *Client) ScalePath(ctx context.Context, a *hpa.Autoscaler) (string, error) {
	prefix, resource, err := c.discovery.resource(ctx, cluster.TargetKind(a))
	if err != nil {
		return "", err
	}
	return join(prefix, "namespaces", a.Namespace, resource, a.Spec.ScaleTargetRef.Name, "scale")
}

// Scale reads the scale subresource of a's target from the API server.
func (c *Client) Scale(ctx context.Context, a *hpa.Autoscaler) (*autoscalingv1.Scale, error) {
	var scale autoscalingv1.Scale
	location, err := c.ScalePath(ctx, a)
	if err == nil {
		err = c.get(ctx, c.server, location, nil, &scale)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the scale of %s %s: %w", a.Spec.ScaleTargetRef.Kind, a.Spec.ScaleTargetRef.Name, err)
	}
	return &scale, nil
}

// join refuses a name that would lead to another path, and so maybe to another namespace.
func join(prefix string, segments ...string) (string, error) {
	for _, segment := range segments {
		if segment == "" || len(rest.IsValidPathSegmentName(segment)) > 0 {
			return "", fmt.Errorf("%q cannot be used as a name in a URL", segment)
		}
	}
	return path.Join(prefix, path.Join(segments...)), nil
}

func (c *Client) get(ctx context.Context, through lane, location string, query url.Values, into any) error {
	leave, err := through.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	request := c.rest.Get().AbsPath(location).MaxRetries(0)
	for name := range query {
		if value := query.Get(name); value != "" {
			request.Param(name, value)
		}
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("no answer within %s", requestTimeout)
		}
		return err
	}
	body, _ := result.Raw()
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("the answer is malformed: %w", err)
	}
	return nil
}

// lane paces the requests to one API. A slow request gives up its slot without
// ending, so that a few hung metrics cannot block the adapter's healthy ones.
type lane chan struct{}

func newLane() lane { return make(lane, laneWidth) }

func (l lane) enter(ctx context.Context) (leave func(), err error) {
	select {
	case l <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release := sync.OnceFunc(func() { <-l })
	timer := time.AfterFunc(slotTime, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}
