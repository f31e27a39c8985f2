package worldtest

import "github.com/tandem/tandem/internal/world"

// The world's own types, so that a test needs one import.
type (
	Call    = world.Call
	Verb    = world.Verb
	Group   = world.Group
	Machine = world.Machine
	Stock   = world.Stock
)

// The world's own verbs and kinds of stock.
const (
	GetNode        = world.GetNode
	ListNodes      = world.ListNodes
	ListPods       = world.ListPods
	ListBudgets    = world.ListBudgets
	GetAttachment  = world.GetAttachment
	ListGroups     = world.ListGroups
	ReadTarget     = world.ReadTarget
	ListMachines   = world.ListMachines
	UpdateNode     = world.UpdateNode
	Evict          = world.Evict
	PatchPod       = world.PatchPod
	IncreaseSize   = world.IncreaseSize
	DecreaseTarget = world.DecreaseTarget
	DeleteMachines = world.DeleteMachines

	InStock        = world.InStock
	RefusesOrders  = world.RefusesOrders
	FailsLaunches  = world.FailsLaunches
	NeverRegisters = world.NeverRegisters
	NeverLaunches  = world.NeverLaunches
)

// The verbs of what only a real process needs: its Lease, its records, and the replicas driver's APIs.
const (
	GetConfigMap    Verb = "get config map"
	GetLease        Verb = "get lease"
	GetScale        Verb = "get scale"
	GetMetric       Verb = "get metric"
	CreateConfigMap Verb = "create config map"
	UpdateConfigMap Verb = "update config map"
	DeleteConfigMap Verb = "delete config map"
	CreateEvent     Verb = "create event"
	WriteLease      Verb = "write lease"
	PutScale        Verb = "put scale"
	PatchStatus     Verb = "patch status"
)

// The world's own helpers.
var (
	Conflict = world.Conflict
	IsOpen   = world.IsOpen
	StockOut = world.StockOut
)
