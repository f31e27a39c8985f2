package asg

import "slices"

// Product is something that EC2 sells by the hour.
type Product struct {
	InstanceType  string
	Windows, Spot bool
}

// Quote gives a product's hourly price in those zones, if it is known.
type Quote func(product Product, zones []string) (price float64, known bool)

// Unit is the weight of the lightest candidate, which is the machine that is planned for.
func (d Definition) Unit() int {
	if len(d.Candidates) == 0 {
		return 1
	}
	return slices.MinFunc(d.Candidates, func(a, b Candidate) int { return a.Weight - b.Weight }).Weight
}

// spotShare is the part of the group's next machine that is expected to be spot.
func (d Definition) spotShare() float64 {
	mix := d.Group.Mix
	switch {
	case d.Managed != nil && d.Managed.CapacityType == "SPOT":
		return 1
	case mix == nil && d.Candidates[0].Spec.Spot:
		return 1
	case mix == nil || d.Group.Desired < mix.OnDemandBase:
		return 0
	default:
		return 1 - float64(mix.OnDemandPercent)/100
	}
}

// Products lists what HourlyPrice will ask about.
func (d Definition) Products() []Product {
	var products []Product
	d.HourlyPrice(func(product Product, _ []string) (float64, bool) {
		products = append(products, product)
		return 0, true
	})
	return products
}

// HourlyPrice is the expected price of the machine that is planned for.
func (d Definition) HourlyPrice(quote Quote) (price float64, known bool) {
	if len(d.Candidates) == 0 {
		return 0, false
	}
	machines := d.machines(Settings{})
	share := d.spotShare()
	if share > 0 {
		spot, known := d.cheapest(machines, true, quote)
		if !known {
			return 0, false
		}
		price += share * spot
	}
	if share < 1 {
		if d.Group.Mix != nil && d.Group.Mix.Prioritized {
			machines = machines[:1]
		}
		onDemand, known := d.cheapest(machines, false, quote)
		if !known {
			return 0, false
		}
		price += (1 - share) * onDemand
	}
	return price, true
}

func (d Definition) cheapest(machines []machine, spot bool, quote Quote) (least float64, known bool) {
	unit := float64(d.Unit())
	for _, m := range machines {
		price, ok := quote(Product{InstanceType: m.Type.Name, Windows: m.windows(), Spot: spot}, d.Group.Zones)
		price *= unit / float64(m.Weight)
		if ok && (!known || price < least) {
			least, known = price, true
		}
	}
	return least, known
}
