"""What every modality shares: ops, policies, plans, random keys, data sets and the learner protocol."""
