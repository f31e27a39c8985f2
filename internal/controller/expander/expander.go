// Package expander consults the server of Cluster Autoscaler's gRPC expander. A plan says what
// it would ask, and is made again with the answers, so that planning itself does no I/O.
package expander

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/provision"
)

const (
	// timeout is the most that one plan waits for the server, over all its calls. It is Cluster Autoscaler's deadline for one.
	timeout = 5 * time.Second
	// backoff is how long plans do without a server that has used it up.
	backoff = time.Minute
	// A plan is made again at most maxRounds times, and asks at most maxQuestions at once.
	maxRounds, maxQuestions = 8, 32
	maxReply                = 128 << 20
)

// Config has --grpc-expander-url and --grpc-expander-cert.
type Config struct{ URL, CertFile string }

// Client asks one server. A nil Client asks none. It is not safe for concurrent use.
type Client struct {
	conn    *grpc.ClientConn
	timeout time.Duration
	// timedOut is when the server last used up the timeout.
	timedOut time.Time
}

// New contacts nothing. It returns nil if the chain has no gRPC expander, or no server is named.
func New(config Config, chain []provision.Expander) (*Client, error) {
	if config.URL == "" || !slices.Contains(chain, provision.GRPC) {
		return nil, nil
	}
	if config.CertFile == "" {
		return nil, errors.New("--grpc-expander-url needs --grpc-expander-cert, since the server must use TLS")
	}
	tls, err := credentials.NewClientTLSFromFile(config.CertFile, "")
	if err != nil {
		return nil, fmt.Errorf("--grpc-expander-cert=%s: %w", config.CertFile, err)
	}
	conn, err := grpc.NewClient(config.URL, grpc.WithTransportCredentials(tls), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)))
	if err != nil {
		return nil, fmt.Errorf("--grpc-expander-url=%s: %w", config.URL, err)
	}
	return &Client{conn: conn, timeout: timeout}, nil
}

// Close releases the connection.
func (c *Client) Close() {
	if c != nil {
		_ = c.conn.Close() // It fails only if it is closed already.
	}
}

// Decision is planner.Decide's result, and the state with the server's answers, which gives it again.
type Decision struct {
	State  *cluster.State
	Plan   *plan.Plan
	Memory planner.Memory
}

// Decide is planner.Decide with the server consulted. The decision is good even with an
// error: where the server has not answered, it has narrowed nothing, and the plan says so.
func (c *Client) Decide(ctx context.Context, state *cluster.State, memory planner.Memory, config planner.Config) (d Decision, err error) {
	var waited time.Duration
	for round := 0; ; round++ {
		var questions []provision.Question
		d.State = state
		d.Plan, d.Memory, questions = planner.DecideAndAsk(state, memory, config)
		if c == nil || len(questions) == 0 || err != nil || round == maxRounds || time.Since(c.timedOut) < backoff || config.OutOfTime != nil && config.OutOfTime() {
			return d, err
		}
		began := time.Now()
		var answers map[string][]string
		answers, err = c.askAll(ctx, questions[:min(len(questions), maxQuestions)], c.timeout-waited)
		if waited += time.Since(began); err != nil && waited >= c.timeout {
			c.timedOut = time.Now()
		}
		if len(answers) == 0 {
			return d, err
		}
		maps.Copy(answers, state.ExpanderAnswers)
		state = new(*state)
		state.ExpanderAnswers = answers
	}
}

func (c *Client) askAll(ctx context.Context, questions []provision.Question, limit time.Duration) (answers map[string][]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	chosen, failures := make([][]string, len(questions)), make([]error, len(questions))
	var calls sync.WaitGroup
	for i, q := range questions {
		calls.Go(func() { chosen[i], failures[i] = c.ask(ctx, q) })
	}
	calls.Wait()
	answers = map[string][]string{}
	for i, q := range questions {
		if failures[i] == nil {
			answers[q.Key] = chosen[i]
		} else if err == nil {
			err = fmt.Errorf("asking the gRPC expander at %s: %w", c.conn.Target(), failures[i])
		}
	}
	return answers, err
}

// ask returns the groups that the server keeps, which are none if its reply is empty.
func (c *Client) ask(ctx context.Context, q provision.Question) ([]string, error) {
	// A message with no fields of its own carries any bytes as unknown ones.
	var request, reply emptypb.Empty
	request.ProtoReflect().SetUnknown(encodeRequest(q))
	if err := c.conn.Invoke(ctx, method, &request, &reply); err != nil {
		return nil, err
	}
	named, err := decodeReply(reply.ProtoReflect().GetUnknown())
	chosen := []string{}
	for _, option := range q.Options {
		if slices.Contains(named, option.Group) {
			chosen = append(chosen, option.Group)
		}
	}
	if err == nil && len(chosen) == 0 && len(named) > 0 {
		err = fmt.Errorf("it chose %q, which was not on offer", named[0])
	}
	return chosen, err
}
