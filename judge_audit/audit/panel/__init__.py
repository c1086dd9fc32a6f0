"""The audit of a rating panel."""

from judge_audit.audit.panel.result import PanelAudit
from judge_audit.audit.panel.run import audit_panel

__all__ = ["PanelAudit", "audit_panel"]
