package main

// advantages are the least wanted of a CRD's cost ÷ Strata's with WorkerPools, for Go kinds and CRD kinds alike.
var advantages = map[string]struct{ direct, throughHost float64 }{
	"create":  {4.5, 2.7},
	"get":     {4.5, 1.6},
	"scale":   {5.5, 3.3},
	"apply":   {5, 3},
	"watch":   {4.5, 2.5},
	"list":    {35, 15},
	memoryRow: {7, 7},
}

// minFillAdvantage is wanted over the newest CRD server, in the time until a watch works.
const minFillAdvantage = 5

// webhookCosts are the most wanted of the cost with strata webhook ÷ that with controller-runtime's handler.
// A warm list comes from kube-apiserver's cache and calls no webhook. The list that fills the cache does.
var webhookCosts = map[string]float64{
	"review": 0.5, "reviews": 0.5,
	startOperation: 1, "list": 1,
	"scale": 1.25, "apply": 1.25, "create": 1.25,
}

// maxWebhookMiB is for strata webhook with ten CRDs.
const maxWebhookMiB = 100

// The targets of -scale. The last three are for WorkerPools.
const (
	maxRequestGrowth     = 1.25
	maxSecondsUntilWatch = 6
	maxSecondsUntilWrite = 3
	maxKiBEach           = 3
)

// The targets of the storage commands.
const (
	maxCommandMiB   = 256
	maxJobGrowth    = 1.2
	minMigrateSpeed = 25
	maxRetireCost   = 2
)
