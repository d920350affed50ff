package convert

// The names that a rule's convert may have.
const (
	durationToSeconds = "DurationToSeconds"
	secondsToDuration = "SecondsToDuration"
	stringToInteger   = "StringToInteger"
	integerToString   = "IntegerToString"
	mapToList         = "MapToList"
	listToMap         = "ListToMap"
)

var builtinNames = []string{durationToSeconds, secondsToDuration, stringToInteger, integerToString, mapToList, listToMap}
