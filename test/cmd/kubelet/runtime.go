package main

import (
	"context"
	"fmt"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	critesting "k8s.io/cri-api/pkg/apis/testing"

	"github.com/tandem/tandem/test/kubelet"
)

// runtime's containers take as long to exit as their pod's stop delay, unless their grace period ends first.
type runtime struct{ *critesting.FakeRuntimeService }

func newRuntime() runtime {
	fake := critesting.NewFakeRuntimeService()
	fake.FakeStatus = &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{
		{Type: runtimeapi.RuntimeReady, Status: true}, {Type: runtimeapi.NetworkReady, Status: true},
	}}
	return runtime{fake}
}

func (r runtime) StopContainer(ctx context.Context, id string, graceSeconds int64) error {
	if pod, needs := r.stopDelay(id); needs > 0 {
		grace, outcome := time.Duration(graceSeconds)*time.Second, "exited"
		if grace < needs {
			outcome = "was killed"
		}
		time.Sleep(min(grace, needs))
		fmt.Printf("the container of %s %s\n", pod, outcome)
	}
	return r.FakeRuntimeService.StopContainer(ctx, id, graceSeconds)
}

func (r runtime) stopDelay(id string) (pod string, delay time.Duration) {
	r.Lock()
	defer r.Unlock()
	container := r.Containers[id]
	if container == nil || container.State != runtimeapi.ContainerState_CONTAINER_RUNNING {
		return "", 0
	}
	sandbox := r.Sandboxes[container.SandboxID]
	delay, _ = time.ParseDuration(sandbox.Annotations[kubelet.StopDelayAnnotation])
	return sandbox.Metadata.Name, delay
}
