package memory

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tandem/tandem/internal/predict"
)

const (
	loadsKey = "loads.json.gz"
	// LoadShards is how many ConfigMaps hold the load history. The chart names each in its Role.
	LoadShards = 8
)

// Loads keeps the load history in the ConfigMaps PREFIX-0 and up. Each holds whole
// workloads, so a save that is cut short leaves every one readable.
type Loads struct {
	ConfigMaps corev1client.ConfigMapInterface
	Prefix     string
}

func (l Loads) name(shard int) string { return fmt.Sprintf("%s-%d", l.Prefix, shard) }

func (l Loads) read(ctx context.Context, shard int) (*corev1.ConfigMap, predict.History, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	configMap, err := l.ConfigMaps.Get(ctx, l.name(shard), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	}
	history, err := predict.Decode(configMap.BinaryData[loadsKey])
	return configMap, history, err
}

// Load returns what can be read, and an error for each ConfigMap that cannot. isTransient
// says that one of them failed for a reason that asking again could lift.
func (l Loads) Load(ctx context.Context) (all predict.History, isTransient bool, problems error) {
	all = predict.History{}
	for shard := range LoadShards {
		configMap, history, err := l.read(ctx, shard)
		maps.Copy(all, history)
		if err == nil {
			continue
		}
		problems = errors.Join(problems, fmt.Errorf("ConfigMap %s: %w", l.name(shard), err))
		if configMap == nil {
			return all, !apierrors.IsForbidden(err), problems
		}
	}
	return all, false, problems
}

// Save returns the bytes that are stored, and how many workloads' past was coarsened to fit.
// It leaves alone what a newer Tandem has saved.
func (l Loads) Save(ctx context.Context, all predict.History) (size, coarsened int, problems error) {
	var shards [LoadShards]predict.History
	for key, series := range all {
		shard := &shards[crc32.ChecksumIEEE([]byte(key))%LoadShards]
		if *shard == nil {
			*shard = predict.History{}
		}
		(*shard)[key] = series
	}
	for shard, history := range shards {
		data, cut, err := history.Encode(maxStored)
		if err == nil {
			err = l.write(ctx, shard, data, len(history) > 0)
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("ConfigMap %s: %w", l.name(shard), err))
		} else if len(history) > 0 {
			size, coarsened = size+len(data), coarsened+cut
		}
	}
	return size, coarsened, problems
}

func (l Loads) write(ctx context.Context, shard int, data []byte, worthCreating bool) error {
	configMap, _, err := l.read(ctx, shard)
	if err != nil && (configMap == nil || errors.Is(err, predict.ErrNewer)) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	content := map[string][]byte{loadsKey: data}
	switch {
	case configMap != nil:
		configMap.BinaryData = content
		_, err = l.ConfigMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	case worthCreating:
		_, err = l.ConfigMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: l.name(shard)}, BinaryData: content}, metav1.CreateOptions{})
	}
	return err
}
