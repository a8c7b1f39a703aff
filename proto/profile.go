package proto

// Profile is what an extended peer tells about itself beyond its Hello:
//
//	u8 n, n × {str8 name, u32 version, u32 every}, u32 len, environment
//
// Bytes after that are ignored.
type Profile struct {
	Contributors []Contributor
	// Environment is opaque to the protocol.
	Environment []byte
}

// Append appends the profile's bytes to dst.
func (p *Profile) Append(dst []byte) []byte {
	w := writer{buf: dst}
	n := min(len(p.Contributors), MaxContributors)
	w.u8(uint8(n))
	for _, c := range p.Contributors[:n] {
		w.str8(c.Name, MaxName)
		w.u32(c.Version)
		w.u32(c.Every)
	}
	w.u32(uint32(len(p.Environment)))
	return append(w.buf, p.Environment...)
}

// ParseProfile decodes a profile, whose Environment refers to data. Its only
// error is ErrMalformed.
func ParseProfile(data []byte) (Profile, error) {
	r := reader{rest: data}
	var p Profile
	for range r.count(MaxContributors, 1+4+4) {
		p.Contributors = append(p.Contributors, Contributor{r.str8(MaxName), r.u32(), r.u32()})
	}
	size := r.u32()
	if !r.require(uint64(size) <= uint64(len(r.rest))) {
		return Profile{}, ErrMalformed
	}
	p.Environment = r.take(int(size))
	return p, nil
}
