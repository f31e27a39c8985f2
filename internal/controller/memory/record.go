package memory

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner"
)

const (
	plainKey      = "memory.json"
	compressedKey = "memory.json.gz"

	// maxPlain keeps a small record readable with kubectl.
	maxPlain = 64 << 10
	// maxStored leaves room under the API server's limit of 1 MiB.
	maxStored   = 900 << 10
	maxExpanded = 64 << 20
)

// record is the memory as a ConfigMap holds it.
type record struct {
	data       []byte
	compressed bool
}

func recordIn(configMap *corev1.ConfigMap) record {
	if data, found := configMap.BinaryData[compressedKey]; found {
		return record{data: data, compressed: true}
	}
	return record{data: []byte(configMap.Data[plainKey])}
}

func (r record) putIn(configMap *corev1.ConfigMap) {
	configMap.Data, configMap.BinaryData = nil, nil
	if r.compressed {
		configMap.BinaryData = map[string][]byte{compressedKey: r.data}
	} else {
		configMap.Data = map[string]string{plainKey: string(r.data)}
	}
}

// pack returns the record of a memory. If that is too large, it leaves out
// what a successor misses least, and says what.
func pack(memory planner.Memory) (r record, omitted string, err error) {
	sacrifices := []struct {
		what string
		drop func()
	}{
		{"the autoscalers' histories", func() { memory.Autoscalers = nil }},
		{"the autoscalers' histories and the placements of open orders", func() { memory.Operations, memory.Grow.Kept = memory.Operations.WithoutClasses(), nil }},
	}
	for i := 0; ; i++ {
		encoded, err := planner.EncodeMemory(memory)
		if err != nil {
			return record{}, "", err
		}
		if r, err = compress(encoded); err != nil || len(r.data) <= maxStored && len(encoded) <= maxExpanded {
			return r, omitted, err
		}
		if i == len(sacrifices) {
			return record{}, "", fmt.Errorf("the memory takes %d bytes compressed, and a ConfigMap holds %d", len(r.data), maxStored)
		}
		sacrifices[i].drop()
		omitted = sacrifices[i].what
	}
}

func compress(encoded []byte) (record, error) {
	if len(encoded) <= maxPlain {
		return record{data: encoded}, nil
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write(encoded); err != nil {
		return record{}, err
	}
	err := writer.Close()
	return record{data: packed.Bytes(), compressed: true}, err
}

func (r record) expand() ([]byte, error) {
	if !r.compressed {
		return r.data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(r.data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", compressedKey, err)
	}
	encoded, err := io.ReadAll(io.LimitReader(reader, maxExpanded+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", compressedKey, err)
	}
	if len(encoded) > maxExpanded {
		return nil, fmt.Errorf("%s expands to more than %d MiB", compressedKey, maxExpanded>>20)
	}
	return encoded, nil
}

// decode reads a ConfigMap's memory. One with no data at all holds the zero memory.
func decode(configMap *corev1.ConfigMap) (memory planner.Memory, encoded []byte, err error) {
	if len(configMap.Data)+len(configMap.BinaryData) == 0 {
		return planner.Memory{}, nil, nil
	}
	r := recordIn(configMap)
	if len(r.data) == 0 {
		return planner.Memory{}, nil, fmt.Errorf("it has data, but nothing under %s or %s", plainKey, compressedKey)
	}
	if encoded, err = r.expand(); err != nil {
		return planner.Memory{}, nil, err
	}
	if memory, err = planner.DecodeMemory(encoded); err != nil {
		return planner.Memory{}, nil, err
	}
	return memory, encoded, nil
}
