package jsonvalue

// Count returns how many values there are in one, at any depth. It stops at one more than the limit.
func Count(value any, limit int) int { return limit - countDown(value, limit) }

func countDown(value any, left int) int {
	left--
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			left = countDown(field, left)
			if left < 0 {
				break
			}
		}
	case []any:
		for _, item := range value {
			left = countDown(item, left)
			if left < 0 {
				break
			}
		}
	}
	return left
}

// MayHaveGrown is false only if the Count of after is at most that of before plus the limit. It skips what the two
// share in memory, so it is quick for versions of an object.
func MayHaveGrown(before, after any, limit int) bool { return countDownAdded(before, after, limit) < 0 }

// countDownAdded counts the values that have no counterpart at the same key or index in before.
func countDownAdded(before, after any, left int) int {
	switch after := after.(type) {
	case map[string]any:
		before, _ := before.(map[string]any)
		if isSameMap(before, after) {
			break
		}
		for key, field := range after {
			if old, was := before[key]; was {
				left = countDownAdded(old, field, left)
			} else {
				left = countDown(field, left)
			}
			if left < 0 {
				break
			}
		}
	case []any:
		before, _ := before.([]any)
		if isSameList(before, after) {
			break
		}
		for i := 0; i < len(after) && left >= 0; i++ {
			if i < len(before) {
				left = countDownAdded(before[i], after[i], left)
			} else {
				left = countDown(after[i], left)
			}
		}
	}
	return left
}
