package flags

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const kindBool = "bool"

// value is a pflag.Value that writes to a field of Settings.
type value struct {
	// kind is the type as help and the docs name it.
	kind    string
	initial string
	// example is a valid value other than the default, for a flag with a syntax of its own.
	example string
	given   bool
	get     func() string
	set     func(string) error
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.get() }

func (v *value) Set(text string) error {
	v.given = true
	return v.set(text)
}

// parsed binds a field whose current content is the default.
func parsed[T any](kind string, field *T, parse func(string) (T, error), format func(T) string) *value {
	return &value{
		kind: kind, initial: format(*field),
		get: func() string { return format(*field) },
		set: func(text string) error {
			result, err := parse(text)
			if err == nil {
				*field = result
			}
			return err
		},
	}
}

// custom is a flag that does more than fill one field. It shows the text that it was last given.
func custom(kind, initial string, set func(string) error) *value {
	last := initial
	return parsed(kind, &last, func(text string) (string, error) { return text, set(text) }, identity)
}

func identity[S ~string](text S) string { return string(text) }

// scalar lets pflag parse a field whose current content is the default. Its errors give way to what is expected.
func scalar[T any](kind string, field *T, bind func(*pflag.FlagSet, *T, string, T, string), expected string) *value {
	var set pflag.FlagSet
	bind(&set, field, kind, *field, "")
	bound := set.Lookup(kind).Value
	return &value{kind: kind, initial: bound.String(), get: bound.String, set: func(text string) error {
		if bound.Set(text) != nil {
			return errors.New("must be " + expected)
		}
		return nil
	}}
}

// must refuses a value after which a rule does not hold.
func (v *value) must(rule string, holds func() bool) *value {
	set := v.set
	v.set = func(text string) error {
		if err := set(text); err != nil || holds() {
			return err
		}
		return errors.New("must " + rule)
	}
	return v
}

// then runs after each good value, for a setting that two parts need.
func (v *value) then(after func()) *value { return v.must("", func() bool { after(); return true }) }

func boolean(field *bool) *value {
	return scalar(kindBool, field, (*pflag.FlagSet).BoolVar, "true or false")
}

func text(field *string) *value { return scalar("string", field, (*pflag.FlagSet).StringVar, "text") }

func oneOf[S ~string](field *S, choices ...S) *value {
	v := parsed("string", field, func(text string) (S, error) {
		if !slices.Contains(choices, S(text)) {
			return "", fmt.Errorf("must be one of %s", joined(choices, ", "))
		}
		return S(text), nil
	}, identity)
	v.example = string(choices[len(choices)-1])
	return v
}

func joined[S ~string](items []S, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, separator)
}

func signedDuration(field *time.Duration) *value {
	v := scalar("duration", field, (*pflag.FlagSet).DurationVar, "a duration with its unit, such as 90s or 10m")
	v.get = func() string { return formatDuration(*field) }
	v.initial = v.get()
	return v
}

// duration takes zero or more.
func duration(field *time.Duration) *value {
	return signedDuration(field).must("not be negative", func() bool { return *field >= 0 })
}

func positiveDuration(field *time.Duration) *value {
	return duration(field).must("be positive", func() bool { return *field > 0 })
}

func formatDuration(d time.Duration) string {
	switch {
	case d > 0 && d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d > 0 && d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

// count takes zero or more.
func count(field *int) *value { return integer(field, 0) }

func integer(field *int, least int) *value {
	return scalar("int", field, (*pflag.FlagSet).IntVar, "a whole number").
		must(fmt.Sprint("be at least ", least), func() bool { return *field >= least }).
		must("fit in 32 bits", func() bool { return *field <= math.MaxInt32 })
}

func ratio(field *float64) *value { return number(field, 0, 1) }

func number(field *float64, least, most float64) *value {
	rule := fmt.Sprintf("be between %v and %v", least, most)
	if math.IsInf(most, 1) {
		rule = fmt.Sprint("be at least ", least)
	}
	return scalar("float", field, (*pflag.FlagSet).Float64Var, "a number").
		must("be a number", func() bool { return math.Abs(*field) <= math.MaxFloat64 }).
		must(rule, func() bool { return least <= *field && *field <= most })
}

// repeated gathers one item each time that it is given, commas and all.
func repeated(field *[]string) *value {
	return parsed("repeated", field, func(text string) ([]string, error) { return append(*field, text), nil }, commas)
}

// commaSeparated splits on commas, and gathers too.
func commaSeparated(field *[]string) *value {
	return parsed("csv", field, func(text string) ([]string, error) {
		if text == "" {
			return *field, nil
		}
		items, err := csv.NewReader(strings.NewReader(text)).Read()
		return append(*field, items...), err
	}, commas)
}

func commas(items []string) string { return strings.Join(items, ",") }
