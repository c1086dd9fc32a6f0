"""Router recipes. Installed as `judge_audit_routers`."""
