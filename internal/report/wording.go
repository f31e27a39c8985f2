package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

const (
	// HoursInMonth turns an hourly cost into a monthly one.
	HoursInMonth = 730
	// namesShown is how many names stand for a longer list.
	namesShown = 3
)

// list writes "a, b and c".
func list[S ~string](items []S) string {
	var out strings.Builder
	for i, item := range items {
		switch {
		case i == 0:
		case i == len(items)-1:
			out.WriteString(" and ")
		default:
			out.WriteString(", ")
		}
		out.WriteString(string(item))
	}
	return out.String()
}

// some writes "a, b, c and 7 more".
func some(names []string) string {
	if len(names) <= namesShown+1 {
		return list(names)
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:namesShown], ", "), words.Whole(len(names)-namesShown))
}

// sentence joins clauses with semicolons, and gives them a capital and a full stop.
func sentence(clauses ...string) string {
	text := strings.Join(clauses, "; ")
	if text != "" && 'a' <= text[0] && text[0] <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text + "."
}

// decimal writes a number with at most the given places, and no trailing zeros.
func decimal(value float64, places int) string {
	text := strconv.FormatFloat(value, 'f', places, 64)
	if places > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

func percent(share float64) string { return decimal(share*100, 0) + "%" }

// money keeps the tenths of a cent in which small machines are priced.
func money(amount float64) string {
	switch {
	case amount >= 100:
		return "$" + words.Whole(int64(math.Round(amount)))
	case amount >= 10:
		return fmt.Sprintf("$%.2f", amount)
	case amount > 0 && amount < 0.01:
		return "$" + decimal(amount, 5)
	}
	return strings.TrimSuffix(fmt.Sprintf("$%.3f", amount), "0")
}

// wholeMoney is for a total, in which fractions of a cent are noise.
func wholeMoney(amount float64) string {
	switch {
	case amount >= 10:
		return "$" + words.Whole(int64(math.Round(amount)))
	case amount >= 0.1:
		return fmt.Sprintf("$%.2f", amount)
	}
	return money(amount)
}

func hourly(amount float64) string { return money(amount) + "/h" }

func monthly(perHour float64) string { return wholeMoney(perHour*HoursInMonth) + " a month" }

// span writes a duration to the second, without the units that are zero.
func span[D time.Duration | plan.Duration](d D) string {
	text := time.Duration(d).Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// fromNow places a moment relative to a report's own time.
func fromNow(moment, now time.Time) string {
	if moment.Before(now) {
		return span(now.Sub(moment)) + " ago"
	}
	return "in " + span(moment.Sub(now))
}

// asOf dates a report. Manifests written by hand hold no time, and are planned at one from before Kubernetes.
func asOf(t time.Time) []string {
	if t.Year() <= 2000 {
		return nil
	}
	return []string{"as of " + t.UTC().Format("2006-01-02 15:04:05 UTC")}
}

// amount writes a quantity in plan.Fill's units as people write that resource.
func amount(resource string, value int64) string {
	switch {
	case resource == "cpu" && 0 < value && value < 1000:
		return fmt.Sprintf("%dm", value)
	case resource == "cpu" && value < 100_000:
		return decimal(float64(value)/1000, 2)
	case resource == "cpu":
		return words.Whole((value + 500) / 1000)
	case resource == "memory", resource == "ephemeral-storage", strings.HasPrefix(resource, "hugepages-"):
		return byteSize(value)
	}
	return words.Whole(value)
}

func byteSize(value int64) string {
	size, unit := float64(value), ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if math.Abs(size) < 1024 {
			break
		}
		size, unit = size/1024, larger
	}
	return decimal(size, 1) + unit
}

func resourceName(resource string) string {
	if driver, ok := strings.CutPrefix(resource, plan.AttachPrefix); ok {
		return "volumes (" + driver + ")"
	}
	return resource
}

// ownerName writes a namespace and a KIND/NAME as "shop/web (Deployment)".
func ownerName(namespace, kind, name string) string {
	return namespace + "/" + name + " (" + kind + ")"
}
