package encoding

// Forget empties the cache, for when a resourceVersion may come to mean another
// state of the same object: after etcd has been replaced.
func (s *Serializer) Forget() {
	c := s.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for element := c.byUse.Back(); element != nil; element = c.byUse.Back() {
		c.remove(element)
	}
}
