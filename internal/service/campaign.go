package service

// Campaign returns the steps of this node's calls of Lead.
func (s *Service) Campaign() *Campaign { return s.campaign }
