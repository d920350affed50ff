package lint

// Severity says whether a finding fails the run.
type Severity string

// An Error fails every run, a Warning a strict one, and Advice none.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Advice  Severity = "advice"
)

// Check is the name of one kind of finding. Users' allow files hold these names, so none ever changes.
type Check string

// severities has every check. A test holds docs/reference/lint.md to it.
var severities = map[Check]Severity{}

func newCheck(name Check, severity Severity) Check {
	severities[name] = severity
	return name
}

// The checks of the files alone.
var (
	definitionInvalid  = newCheck("definition-invalid", Error)
	roundTripFailed    = newCheck("round-trip-failed", Error)
	ruleMixesFields    = newCheck("rule-mixes-fields", Error)
	fieldUnmatched     = newCheck("field-unmatched", Warning)
	valueRespelled     = newCheck("value-respelled", Warning)
	defaultDiffers     = newCheck("default-differs", Warning)
	subresourceDiffers = newCheck("subresource-differs", Warning)
	ruleNotInverse     = newCheck("rule-not-inverse", Warning)
	noObjectTried      = newCheck("no-object-tried", Warning)
	listTypeMissing    = newCheck("list-type-missing", Advice)
	celCostHigh        = newCheck("cel-cost-high", Advice)
)

// The checks of --against.
var (
	againstUnreadable      = newCheck("against-unreadable", Error)
	crdRemoved             = newCheck("crd-removed", Error)
	scopeChanged           = newCheck("scope-changed", Error)
	kindChanged            = newCheck("kind-changed", Error)
	versionRemoved         = newCheck("version-removed", Error)
	versionUnserved        = newCheck("version-unserved", Error)
	subresourceRemoved     = newCheck("subresource-removed", Error)
	scalePathChanged       = newCheck("scale-path-changed", Error)
	selectorRemoved        = newCheck("field-selector-removed", Error)
	fieldRemoved           = newCheck("field-removed", Error)
	fieldRequired          = newCheck("field-required", Error)
	typeChanged            = newCheck("type-changed", Error)
	listTypeChanged        = newCheck("list-type-changed", Error)
	unknownFieldsPruned    = newCheck("unknown-fields-pruned", Error)
	enumValueRemoved       = newCheck("enum-value-removed", Error)
	ruleChanged            = newCheck("rule-changed", Error)
	validationTightened    = newCheck("validation-tightened", Warning)
	enumValueAdded         = newCheck("enum-value-added", Warning)
	fieldNullable          = newCheck("field-nullable", Warning)
	patternRemoved         = newCheck("pattern-removed", Warning)
	defaultChanged         = newCheck("default-changed", Warning)
	mapTypeChanged         = newCheck("map-type-changed", Warning)
	nameRemoved            = newCheck("name-removed", Warning)
	statusAdded            = newCheck("status-added", Warning)
	unservedVersionRemoved = newCheck("unserved-version-removed", Advice)
)

// The checks of --webhook.
var (
	webhookDiffers  = newCheck("webhook-differs", Error)
	webhookFailed   = newCheck("webhook-failed", Error)
	webhookLoses    = newCheck("webhook-loses", Warning)
	webhookRespells = newCheck("webhook-respells", Advice)
	webhookStricter = newCheck("webhook-stricter", Advice)
)

// The checks of --allow.
var (
	allowInvalid = newCheck("allow-invalid", Error)
	allowUnused  = newCheck("allow-unused", Warning)
)
