"""Protocol templates and rubrics. Installed as `judge_audit_prompts`."""
