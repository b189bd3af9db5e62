package simulate

import "context"

// OwnLock runs only the object's own lock, in both phases, for a caller that runs the policies itself.
func (j *Judge) OwnLock(ctx context.Context, request Request) (Decision, error) {
	decision := Decision{Object: request.Object}
	if !j.lockable(request) {
		return decision, nil
	}
	if restored, warning := j.locks.Mutate(j.lockRequest(request)); restored != nil {
		request.Object, decision.Warnings = restored, []string{warning}
	}
	locked, err := j.validateLock(ctx, request)
	decision.add(locked)
	return decision, err
}
