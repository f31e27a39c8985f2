// Package prices reads a file of hourly prices.
package prices

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/words"
)

// File holds the price of one node, by group and by instance type.
type File struct {
	Groups   map[string]float64 `json:"groups"`
	OnDemand map[string]float64 `json:"onDemand"`
	Spot     map[string]float64 `json:"spot"`
}

// Read reads and checks a file. Several YAML documents add up, and the later one wins.
func Read(path string) (File, error) {
	var file File
	data, err := words.ReadFile(path)
	if err != nil {
		return file, err
	}
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = yaml.UnmarshalStrict(document, &file)
		}
		if err != nil {
			return file, fmt.Errorf("want groups, onDemand or spot, each a mapping of names to plain numbers such as 0.192: %w", err)
		}
	}
	for _, prices := range []map[string]float64{file.Groups, file.OnDemand, file.Spot} {
		for _, name := range slices.Sorted(maps.Keys(prices)) {
			if words.Damaged(name) {
				return file, fmt.Errorf("the name %q %w", name, words.ErrNotUTF8)
			}
			if price := prices[name]; price <= 0 || price > math.MaxFloat32 {
				return file, fmt.Errorf("the price of %q is %v; want a positive number", name, price)
			}
		}
	}
	return file, nil
}

// Empty reports whether the file has no price at all.
func (f File) Empty() bool { return len(f.Groups)+len(f.OnDemand)+len(f.Spot) == 0 }

// Quote is the price of an instance type.
func (f File) Quote(instanceType string, spot bool) (price float64, known bool) {
	prices := f.OnDemand
	if spot {
		prices = f.Spot
	}
	price, known = prices[instanceType]
	return price, known
}
