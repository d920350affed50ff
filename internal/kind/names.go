package kind

// ShortestName returns what flags and commands call a kind: its plural, or
// PLURAL.GROUP where another kind answers to that too.
func (c *Catalog) ShortestName(k *Kind) string {
	if _, err := c.Find(k.Plural); err != nil {
		return k.GroupResource().String()
	}
	return k.Plural
}
