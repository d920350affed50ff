package v1alpha1

// SetDefaults_WorkerPoolSpec sets the one default that depends on another field.
func SetDefaults_WorkerPoolSpec(spec *WorkerPoolSpec) {
	if spec.MaxSize != nil && spec.MinSize == nil {
		spec.MinSize = new(int32(1))
	}
}
