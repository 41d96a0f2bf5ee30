"""Reading, changing and stepping a MuJoCo model. Robots, ports and Gymnasium's environments share this code."""
