package planner

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/gang"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/nodegroups"
)

// Memory is what one plan passes to the next. Its zero value is valid, and no
// function here modifies one that it is given.
type Memory struct {
	Operations  operation.Set     `json:"operations,omitzero"`
	Groups      nodegroups.Memory `json:"groups,omitzero"`
	Demand      demand.Memory     `json:"demand,omitzero"`
	Autoscalers hpa.Histories     `json:"autoscalers,omitempty"`
	Grow        grow.Memory       `json:"grow,omitzero"`
	Gangs       gang.Memory       `json:"gangs,omitzero"`
	Shrink      shrink.Memory     `json:"shrink,omitzero"`
}

// Substance returns the memory without what every loop renews, and Inherited makes good.
// While it stays the same, there is nothing to save.
func (m Memory) Substance() Memory { return m.withHistories(hpa.History.Undated) }

func (m Memory) withHistories(change func(hpa.History) hpa.History) Memory {
	m.Autoscalers = maps.Clone(m.Autoscalers)
	for key, history := range m.Autoscalers {
		m.Autoscalers[key] = change(history)
	}
	return m
}

// memoryVersion is the format of the saved memory. Raise it only with a migration from the one before.
const memoryVersion = 2

// ErrNewerMemory says that a later release saved the memory.
var ErrNewerMemory = errors.New("the memory was saved by a newer Tandem")

type savedMemory struct {
	Version int `json:"version"`
	Memory
}

// EncodeMemory returns the memory as versioned JSON. Equal memories give equal bytes.
func EncodeMemory(memory Memory) ([]byte, error) {
	return json.Marshal(savedMemory{memoryVersion, memory})
}

// DecodeMemory reads what EncodeMemory wrote.
func DecodeMemory(data []byte) (Memory, error) {
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return Memory{}, fmt.Errorf("the saved memory is damaged: %w", err)
	}
	switch {
	case header.Version > memoryVersion:
		return Memory{}, fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrNewerMemory, header.Version, memoryVersion)
	case header.Version < 1:
		return Memory{}, errors.New("the saved memory is damaged: it has no format version")
	}
	var saved savedMemory
	err := json.Unmarshal(data, &saved)
	if err == nil && header.Version == 1 {
		saved.Memory, err = migrateV1(data, saved.Memory)
	}
	if err != nil {
		return Memory{}, fmt.Errorf("the saved memory is damaged: %w", err)
	}
	return saved.Memory, nil
}
