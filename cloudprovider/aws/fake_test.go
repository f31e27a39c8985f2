package aws

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/tandem/tandem/cloudprovider"
)

// The IAM actions that tests count or break.
const (
	describeGroups     = "autoscaling:DescribeAutoScalingGroups"
	describeActivities = "autoscaling:DescribeScalingActivities"
	setDesired         = "autoscaling:SetDesiredCapacity"
	terminate          = "autoscaling:TerminateInstanceInAutoScalingGroup"
	describeTemplate   = "ec2:DescribeLaunchTemplateVersions"
	describeTypes      = "ec2:DescribeInstanceTypes"
	describeSpot       = "ec2:DescribeSpotPriceHistory"
	getProducts        = "pricing:GetProducts"
)

// fakeAWS answers the real SDK on loopback, with the faults and delays that moto
// lacks. Tests edit its fields between calls.
type fakeAWS struct {
	t     *testing.T
	clock *clocktesting.FakeClock
	url   string

	mu     sync.Mutex
	groups []*fakeGroup
	// stale, if set, is described in place of groups.
	stale    []*fakeGroup
	pageSize int
	// templateData is the XML of the launch template's version templateVersion.
	templateData    string
	templateVersion int
	// allowed, if set, lists the actions that the caller has the right to.
	allowed []string
	// faults are met by an action's next calls, in order.
	faults   map[string][]fault
	calls    map[string]int
	requests map[string]url.Values
	launched int
	// silent is a service that never answers.
	silent string
}

// fault is an error reply, or with no code an empty success.
type fault struct {
	status int
	code   string
	// afterwards lets the call take effect first.
	afterwards bool
}

var (
	throttling  = fault{status: http.StatusBadRequest, code: "Throttling"}
	serverError = fault{status: http.StatusInternalServerError, code: "InternalFailure"}
	lostReply   = fault{status: http.StatusInternalServerError, code: "InternalFailure", afterwards: true}
	emptyReply  = fault{}
	noFault     = fault{status: http.StatusOK}
)

func newFake(t *testing.T, groups ...*fakeGroup) *fakeAWS {
	f := &fakeAWS{
		t: t, clock: clocktesting.NewFakeClock(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)), groups: groups, pageSize: 100,
		templateData: "<imageId>ami-1</imageId><instanceType>m5.large</instanceType>", templateVersion: 1,
		faults: map[string][]fault{}, calls: map[string]int{}, requests: map[string]url.Values{},
	}
	f.step()
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	confineSDK(t, server.URL)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	return f
}

func (f *fakeAWS) provider(config Config) cloudprovider.CloudProvider {
	f.t.Helper()
	p, err := newProvider(f.t.Context(), config, f.clock)
	must(f.t, err)
	return p
}

// open returns a refreshed provider, and the first group.
func (f *fakeAWS) open() (cloudprovider.CloudProvider, *group) {
	f.t.Helper()
	p := f.provider(discovering("managed"))
	must(f.t, p.Refresh(f.t.Context()))
	return p, groupOf(f.t, p, f.groups[0].name)
}

// loop refreshes the provider after some time.
func (f *fakeAWS) loop(p cloudprovider.CloudProvider, after time.Duration) {
	f.t.Helper()
	f.clock.Step(after)
	must(f.t, p.Refresh(f.t.Context()))
}

func (f *fakeAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	service := strings.Split(r.Header.Get("Authorization"), "/")[3]
	name := form.Get("Action")
	switch service {
	case "pricing":
		_, name, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	case "eks":
		name = "DescribeNodegroup"
	}
	action := service + ":" + name
	f.calls[action]++
	f.requests[action] = form
	if service == f.silent {
		f.mu.Unlock()
		<-r.Context().Done()
		f.mu.Lock()
		return
	}

	outcome := f.nextFault(action)
	var reply string
	if outcome == noFault || outcome.afterwards {
		reply = f.answer(action, form, body)
	}
	if outcome.code != "" {
		w.WriteHeader(outcome.status)
	}
	_, _ = io.WriteString(w, envelope(service, name, outcome.code, reply))
}

func (f *fakeAWS) nextFault(action string) fault {
	if f.allowed != nil && !slices.Contains(f.allowed, action) {
		return fault{status: http.StatusForbidden, code: "AccessDenied"}
	}
	if len(f.faults[action]) == 0 {
		return noFault
	}
	next := f.faults[action][0]
	f.faults[action] = f.faults[action][1:]
	return next
}

func envelope(service, action, code, reply string) string {
	failure := fmt.Sprintf("<Error><Code>%s</Code><Message>refused</Message></Error>", code)
	switch {
	case service == "autoscaling" && code != "":
		return element("ErrorResponse", failure)
	case service == "autoscaling":
		return element(action+"Response", element(action+"Result", reply))
	case service == "ec2" && code != "":
		return element("Response", element("Errors", failure))
	case service == "ec2":
		return element(action+"Response", reply)
	case code != "":
		return fmt.Sprintf(`{"__type": %q, "message": "refused"}`, code)
	default:
		return reply
	}
}

func element(name string, content any) string {
	return fmt.Sprintf("<%[1]s>%[2]v</%[1]s>", name, content)
}

// page returns the items that a token asks for, and the next token or "".
func (f *fakeAWS) page(items []string, token string) (page []string, next string) {
	from, _ := strconv.Atoi(token)
	if to := from + f.pageSize; to < len(items) {
		return items[from:to], strconv.Itoa(to)
	}
	return items[from:], ""
}

// xmlPage lists in Auto Scaling's style if the name is capitalised, else in EC2's.
func (f *fakeAWS) xmlPage(name string, items []string, form url.Values) string {
	item, token := "item", "nextToken"
	if name[0] < 'a' {
		item, token = "member", "NextToken"
	}
	page, next := f.page(items, form.Get("NextToken"))
	var list strings.Builder
	for _, content := range page {
		list.WriteString(element(item, content))
	}
	if next == "" {
		return element(name, &list)
	}
	return element(name, &list) + element(token, next)
}

// members returns the values of a request's list, such as Filter.1.Value.N.
func members(form url.Values, prefix string) []string {
	var values []string
	for i := 1; form.Has(fmt.Sprint(prefix, ".", i)); i++ {
		values = append(values, form.Get(fmt.Sprint(prefix, ".", i)))
	}
	return values
}
