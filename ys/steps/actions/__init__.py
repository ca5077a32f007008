"""What each kind of step does. `dispatch.perform` picks the function."""
