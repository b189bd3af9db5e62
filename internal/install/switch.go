package install

// The emergency switch is on while the service account SwitchAccount may use SwitchVerb on SwitchResource in
// Belay's namespace. The API server decides that alone, so the switch works while Belay is down.
const (
	// SwitchAccount is also the name of the Role that grants the verb, and of the binding that the docs create.
	SwitchAccount  = "belay-off"
	SwitchGroup    = domain
	SwitchResource = "enforcement"
	SwitchVerb     = "lift"
	// SwitchWildcardVerb is granted to nobody by name. If the account has it, a wildcard gives every service
	// account everything, and that must not turn Belay off.
	SwitchWildcardVerb = "anything"
)

// EnforcingCondition is a match condition of every entry. It is false while the switch is on.
const EnforcingCondition = `!` + switchCheck + `.check('` + SwitchVerb + `').allowed() || ` +
	switchCheck + `.check('` + SwitchWildcardVerb + `').allowed()`

const switchCheck = `authorizer.serviceAccount('` + Namespace + `', '` + SwitchAccount + `')` +
	`.group('` + SwitchGroup + `').resource('` + SwitchResource + `').namespace('` + Namespace + `')`
