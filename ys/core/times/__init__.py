"""When a schedule is due: what people type, the timing that is stored, and the times that it gives."""
