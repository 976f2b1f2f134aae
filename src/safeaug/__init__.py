from safeaug.core.policy import Policy, Stage, Step
