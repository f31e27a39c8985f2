package api

import (
	"context"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
	"github.com/tandem/tandem/internal/prices"
)

// priceTimeout bounds a loop's wait for prices, which a private subnet may have no route to.
const priceTimeout = 10 * time.Second

// Prices knows what groups' machines cost. It is not safe for concurrent use.
type Prices struct {
	file     prices.File
	onDemand *cache[asg.Product, float64]
	spot     *cache[asg.Product, ZonePrices]
	warned   bool
}

// NewPrices reads the price file, if path names one.
func NewPrices(client *Client, path string, now func() time.Time) (*Prices, error) {
	p := &Prices{
		onDemand: newCache(24*time.Hour, 40, client.OnDemandPrices),
		spot: newCache(15*time.Minute, 100, func(ctx context.Context, products []asg.Product) (map[asg.Product]ZonePrices, error) {
			return client.SpotPrices(ctx, products, now())
		}),
	}
	if path == "" {
		return p, nil
	}
	var err error
	if p.file, err = prices.Read(path); err != nil {
		return nil, fmt.Errorf("--aws-price-file=%s: %w", path, err)
	}
	return p, nil
}

// Load fetches the prices that the file leaves open. It logs the first failure only.
func (p *Prices) Load(ctx context.Context, definitions []asg.Definition, now time.Time) {
	var onDemand, spot []asg.Product
	for _, d := range definitions {
		if _, fixed := p.file.Groups[d.Group.Name]; fixed {
			continue
		}
		for _, product := range d.Products() {
			if _, fixed := p.file.Quote(product.InstanceType, product.Spot); !fixed && product.Spot {
				spot = append(spot, product)
			} else if !fixed {
				onDemand = append(onDemand, product)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, priceTimeout)
	defer cancel()
	p.spot.load(ctx, spot, now)
	p.onDemand.load(ctx, onDemand, now)

	for _, d := range definitions {
		if err := p.failure(d); err != nil && !p.warned {
			p.warned = true
			klog.FromContext(ctx).Info("No AWS prices, so a node's size stands in for its cost; "+
				"allow pricing:GetProducts and ec2:DescribeSpotPriceHistory, or set --aws-price-file", "group", d.Group.Name, "err", err)
		}
	}
}

// failure says why a group with known instance types has no price.
func (p *Prices) failure(d asg.Definition) error {
	if _, known := p.Hourly(d); known {
		return nil
	}
	for _, product := range d.Products() {
		if _, err := p.quote(product, d.Group.Zones); err != nil {
			return fmt.Errorf("price of %s: %w", product.InstanceType, err)
		}
	}
	return nil
}

// Hourly is the price of one more machine of a loaded group.
func (p *Prices) Hourly(d asg.Definition) (price float64, known bool) {
	if price, fixed := p.file.Groups[d.Group.Name]; fixed {
		return price, true
	}
	return d.HourlyPrice(func(product asg.Product, zones []string) (float64, bool) {
		price, err := p.quote(product, zones)
		return price, err == nil
	})
}

// quote averages spot prices over the zones.
func (p *Prices) quote(product asg.Product, zones []string) (float64, error) {
	if price, fixed := p.file.Quote(product.InstanceType, product.Spot); fixed {
		return price, nil
	}
	if !product.Spot {
		return p.onDemand.get(product)
	}
	byZone, err := p.spot.get(product)
	if err != nil {
		return 0, err
	}
	var sum, count float64
	for _, zone := range zones {
		if price, offered := byZone[zone]; offered {
			sum, count = sum+price, count+1
		}
	}
	if count == 0 {
		return 0, ErrMissing
	}
	return sum / count, nil
}
