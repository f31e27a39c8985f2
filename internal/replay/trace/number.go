package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxLoad keeps sums of loads finite.
const maxLoad = 1e18

var (
	// numberCell is digits, an exponent, and perhaps a multiplier and a unit, as in "1.2 K req/s".
	numberCell = regexp.MustCompile(`^([+-]?[.,]?\d(?:[\d.,'’ ]*\d)?)([eE][+-]?\d+)? ?(?:(Ki|Mi|Gi|Mil|Bil|[kKMGm])(?:B?$| ))?([\p{L}%][\p{L}%/ ]*)?$`)
	pointForm  = regexp.MustCompile(`^[+-]?(?:\d*|[1-9]\d{0,2}(?:[,'’ ]\d{3})+)(?:\.\d+)?$`)
	commaForm  = regexp.MustCompile(`^[+-]?(?:\d*|[1-9]\d{0,2}(?:[.'’ ]\d{3})+)(?:,\d+)?$`)
)

func isNumber(cell string) bool {
	parts := numberCell.FindStringSubmatch(cell)
	return parts != nil && (pointForm.MatchString(parts[1]) || commaForm.MatchString(parts[1]))
}

func isAbsent(cell string) bool {
	return slices.Contains([]string{"", "-", "--", "—", "null", "nan", "na", "n/a", "#n/a", "none", "undefined", "no data"}, strings.ToLower(cell))
}

// parseNumber reads a cell with the given decimal mark, and returns its unit apart.
func parseNumber(cell string, mark DecimalMark) (value float64, unit string, ok bool) {
	parts := numberCell.FindStringSubmatch(cell)
	form, decimal := pointForm, '.'
	if mark == Comma {
		form, decimal = commaForm, ','
	}
	if parts == nil || !form.MatchString(parts[1]) {
		return 0, "", false
	}
	plain := strings.Map(func(r rune) rune {
		switch {
		case r == decimal:
			return '.'
		case strings.ContainsRune(".,'’ ", r):
			return -1
		}
		return r
	}, parts[1])
	value, err := strconv.ParseFloat(plain+parts[2], 64)
	return value * multiplier(parts[3]), parts[4], err == nil
}

func multiplier(suffix string) float64 {
	switch suffix {
	case "m":
		return 1e-3
	case "k", "K":
		return 1e3
	case "M", "Mil":
		return 1e6
	case "G", "Bil":
		return 1e9
	case "Ki":
		return 1 << 10
	case "Mi":
		return 1 << 20
	case "Gi":
		return 1 << 30
	}
	return 1
}

// markOf finds the decimal mark that suits a whole column.
func (t *table) markOf(column int, given DecimalMark) (DecimalMark, error) {
	if given != "" {
		return given, nil
	}
	var unclear *row
	for i, r := range t.rows {
		point, _, byPoint := parseNumber(r.cell(column), Point)
		comma, _, byComma := parseNumber(r.cell(column), Comma)
		switch {
		case byPoint && !byComma:
			return Point, nil
		case byComma && !byPoint:
			return Comma, nil
		case point != comma && unclear == nil:
			unclear = &t.rows[i]
		}
	}
	// Where commas separate the cells, a point marks decimals.
	if unclear == nil || t.separator == ',' && !strings.Contains(unclear.cell(column), ",") {
		return Point, nil
	}
	return "", fmt.Errorf("line %d: %q may have decimals or thousands, and no other value of %s tells which; pass --trace-decimal=point or --trace-decimal=comma",
		unclear.line, unclear.cell(column), t.name(column))
}

// fillLoads reads each record's load from the column, or counts it as 1 if there is none.
func (t *table) fillLoads(records []record, column int, given DecimalMark) error {
	if column == noColumn {
		for i := range records {
			records[i].load = 1
		}
		return nil
	}
	mark, err := t.markOf(column, given)
	if err != nil {
		return err
	}
	firstUnit := ""
	for i := range records {
		r, cell := &records[i], records[i].cell(column)
		if isAbsent(cell) {
			r.load = -1
			continue
		}
		load, unit, ok := parseNumber(cell, mark)
		switch {
		case !ok:
			return fmt.Errorf("line %d: %q in %s is not a number with a decimal %s", r.line, shorten(cell), t.name(column), mark)
		case load < 0 || load > maxLoad:
			return fmt.Errorf("line %d: the load %q is negative or too large", r.line, shorten(cell))
		case unit != "" && firstUnit != "" && unit != firstUnit:
			return fmt.Errorf("line %d: %s mixes the units %q and %q; export it unformatted", r.line, t.name(column), shorten(firstUnit), shorten(unit))
		}
		r.load, firstUnit = load, cmp.Or(firstUnit, unit)
	}
	return nil
}
