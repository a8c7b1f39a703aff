package diff

// ValueAt returns what a state has at the path of a change, or nil.
func ValueAt(state []byte, path string) []byte {
	steps, err := ParsePath(path)
	if err != nil {
		return nil
	}
	if places, _ := steps.follow(state, FieldTypes{}); len(places) > len(steps) {
		return places[len(steps)].text()
	}
	return nil
}
